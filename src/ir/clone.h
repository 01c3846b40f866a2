#pragma once

#include "ir/graph.h"

namespace graphopt::ir {

/// A copy that shares the ops and the constants' data. Its types are inferred afresh, from `input_types` if
/// they are given.
Graph clone(const Graph& graph, std::span<const Type> input_types = {});

}  // namespace graphopt::ir
