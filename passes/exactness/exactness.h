#pragma once

#include "ir/graph.h"

// The exactness analysis. A comparison, a rounding, a root, a logarithm, a divisor, an index or a shape
// turns a rounding error at a zero or a whole number into another answer. So every node before one must
// preserve such values, back to the nearest trained layer with a bias, whose results have none.

namespace graphopt::passes {

/// Sets each node's exactness. Bodies are not entered: a control op is marked if their outputs decide.
void mark_exactness(ir::Graph& graph, bool outputs_decide);

}  // namespace graphopt::passes
