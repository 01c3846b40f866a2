#pragma once

#include "ir/graph.h"

namespace graphopt::ir {

/// Throws an Internal error at the first broken invariant: order, use lists, types or layouts.
void verify(const Graph& graph);

}  // namespace graphopt::ir
