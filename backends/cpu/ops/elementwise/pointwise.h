#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cpu/microkernels/f32/elementwise.h"
#include "ir/fused.h"
#include "ir/graph.h"

namespace graphopt::cpu {

/// An elementwise op as oneDNN's post-ops and our own loops take it.
struct PointwiseStep {
  Function function;

  /// For a function of two values: the node's input that is the other one, and whether it comes first.
  size_t operand = 0;
  bool operand_first = false;

  /// Owns the function's program, if it has one.
  std::shared_ptr<const FormulaProgram> program;
};

/// The value of a constant with one element.
std::optional<float> number_in(const ir::Value* value);

/// The cost of applying it to one vector.
double fma_cycles_of(const Function& function);

/// Nothing if no microkernel supports the step.
std::optional<PointwiseStep> step_of(const ir::Node& node, const ir::EpilogueStep& step);

/// Whether a step may broadcast the main op's result to a larger shape.
bool is_widened_by_epilogue(const ir::Node& node);

/// The node's epilogue. Nothing if a step has no microkernel.
std::optional<std::vector<PointwiseStep>> steps_after_main_op(const ir::Node& node);

/// The same, but nothing if a step may widen the result.
std::optional<std::vector<PointwiseStep>> epilogue_steps(const ir::Node& node);

/// The node's main op, applied to its first input, and then its epilogue. Nothing if a step has no
/// microkernel, or provably widens the result.
std::optional<std::vector<PointwiseStep>> all_steps(const ir::Node& node);

}  // namespace graphopt::cpu
