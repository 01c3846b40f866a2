#pragma once

#include "ir/graph.h"

// Where exactness decides. A comparison, a rounding, a root, a logarithm, a divisor, an index or a shape
// turns a rounding error at a zero or a whole number into another answer. So all that leads to one must keep
// those values, as far back as a trained layer with a bias, whose results have none.

namespace graphopt::passes {

/// Sets each node's exactness. Bodies are not entered: a control op is marked if their outputs decide.
void mark_exactness(ir::Graph& graph, bool outputs_decide);

}  // namespace graphopt::passes
