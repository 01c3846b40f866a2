#pragma once

#include <optional>
#include <span>

#include "cpu/microkernels/f32/epilogue.h"
#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/family.h"

namespace graphopt::cpu {

/// Whether it is a constant that broadcasts to `result` with one element for each position on an axis.
bool is_per_channel(const ir::Value& value, const ir::Value& result, size_t axis);

/// An epilogue as a Sink takes it.
struct SinkSteps {
  Activations activations;
  std::optional<size_t> addend;  ///< The node's input that it adds.
  ir::ConstantPtr slopes;        ///< Of a PRelu.

  /// Returns whether the steps have that form. A PRelu needs a channel axis.
  bool take(const Node& node, std::span<const PointwiseStep> steps, std::optional<size_t> channel_axis = {});
};

}  // namespace graphopt::cpu
