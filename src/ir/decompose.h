#pragma once

#include "ir/builder.h"

namespace graphopt::ir {

enum class Parts : uint8_t {
  Ops,
  MainOps,  ///< Elementwise steps stay with the op before them, and composites stay whole.
};

/// Builds a graph by calling `body` on copies of the node's inputs, plain and on the host. The graph shares
/// the node's constants, and its inputs are the node's other inputs, in order.
Graph on_inputs_of(const Node& node, absl::FunctionRef<Values(Builder&, const Values&)> body);

/// Such a graph that computes what the node does, with one node for each part of a fused or composite op.
Graph decompose(const Node& node, Parts parts = Parts::Ops);

}  // namespace graphopt::ir
