#pragma once

#include "ir/builder.h"

namespace graphopt::ir {

enum class Parts : uint8_t {
  Ops,
  Stages,  ///< Elementwise steps stay with the op before them, and composites stay whole.
};

/// A graph that gives what `body` makes of the node's inputs, plain and on the host. It shares the node's
/// constants. Its inputs are the node's other inputs, in their order.
Graph on_inputs_of(const Node& node, absl::FunctionRef<Values(Builder&, const Values&)> body);

/// Such a graph of what the node means, with a node for each part of a fused or composite op.
Graph decompose(const Node& node, Parts parts = Parts::Ops);

}  // namespace graphopt::ir
