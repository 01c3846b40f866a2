#pragma once

#include <optional>
#include <vector>

#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// Applies a list of steps to operand 0 and writes the call's output, one tile at a time.
class PointwiseLoop {
 public:
  /// A tile stays in the first-level cache from one step to the next.
  static constexpr size_t kTileElements = 4096;

  struct Operand {
    ir::Type type;
    size_t input = 0;
    Tensor own;              ///< If present, it replaces the input.
    bool is_result = false;  ///< Read the call's output in place of the input.
  };

  /// The steps' operand numbers count in `operands`.
  PointwiseLoop(const ir::Type& result, std::vector<Operand> operands, std::vector<PointwiseStep> steps);

  /// Nothing unless each of the node's parts has a microkernel.
  static std::optional<PointwiseLoop> of(const Node& node);

  /// The steps' operand numbers are those of the node's inputs.
  static PointwiseLoop over(const Node& node, Operand first, std::vector<PointwiseStep> steps);

  const std::vector<size_t>& overwritable_inputs() const { return overwritable_inputs_; }

  /// Computes these elements of the result.
  void run(const KernelCall& call, size_t position, size_t end) const;

 private:
  void run_tile(const KernelCall& call, size_t position, size_t rows, size_t width) const;

  std::vector<Operand> operands_;
  std::vector<PointwiseStep> steps_;
  LoopNest nest_;
  std::vector<size_t> overwritable_inputs_;
};

}  // namespace graphopt::cpu
