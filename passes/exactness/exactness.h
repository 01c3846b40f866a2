#pragma once

#include "ir/graph.h"

// The exactness analysis. A comparison, a rounding, a root, a logarithm, a divisor, an index or a shape
// turns a rounding error at a zero or a whole number into another answer. So every node before one must
// preserve such values, back to the nearest trained layer with a bias, whose results have none.

namespace graphopt::passes {

/// Sets each node's exactness. Bodies are not entered: their op is marked if their outputs must be exact.
void mark_exactness(ir::Graph& graph, bool outputs_must_be_exact);

}  // namespace graphopt::passes
