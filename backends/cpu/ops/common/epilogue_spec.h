#pragma once

#include <optional>
#include <span>

#include "cpu/microkernels/f32/epilogue.h"
#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// Whether `value` is a constant that broadcasts to `result` with one element for each position on an axis.
bool is_per_channel(const ir::Value& value, const ir::Value& result, size_t axis);

/// Free sizes are often equal in every valid run, but not provably so, as where a feature pyramid adds two
/// levels. A kernel may take them to be equal if it checks that when it is bound.
enum class EqualSizes : uint8_t { Proved, CheckedInBind };

/// As epilogue_steps(), for a kernel that checks in bind() that no step widens the main op's result.
std::optional<std::vector<PointwiseStep>> unchecked_epilogue_steps(const Node& node);

/// A node's epilogue in the form that the microkernels support: an activation, a residual, and another
/// activation.
struct EpilogueSpec {
  Activations activations;
  std::optional<size_t> residual;  ///< The number of the node's input that is added.
  ir::ConstantPtr slopes;          ///< Of a PRelu.

  /// Owns the activations' programs, so it goes wherever they are kept.
  std::vector<std::shared_ptr<const FormulaProgram>> programs;

  /// Returns whether the steps have that form. A PRelu needs a channel axis.
  bool take(const Node& node, std::span<const PointwiseStep> steps, std::optional<size_t> channel_axis = {},
            EqualSizes sizes = EqualSizes::Proved);

  /// The check for EqualSizes::CheckedInBind, given how many results the main op has.
  bool fits(const Operands& operands, size_t results) const;
};

}  // namespace graphopt::cpu
