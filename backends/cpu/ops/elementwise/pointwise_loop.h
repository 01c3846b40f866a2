#pragma once

#include <optional>
#include <vector>

#include "cpu/ops/elementwise/broadcasting.h"
#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// Applies a list of steps to operand 0 and writes the call's output, one tile at a time. The operands
/// broadcast to the output by the extents of each run.
class PointwiseLoop {
 public:
  /// A tile stays in the first-level cache from one step to the next.
  static constexpr size_t kTileElements = 4096;

  struct Operand {
    size_t input = 0;
    bool is_result = false;  ///< Read the call's output in place of the input.

    bool is_input() const { return !is_result; }
  };

  /// The steps' operand numbers count in `operands`.
  PointwiseLoop(std::vector<Operand> operands, std::vector<PointwiseStep> steps);

  /// Nothing unless each of the node's parts has a microkernel.
  static std::optional<PointwiseLoop> of(const Node& node);

  /// The steps' operand numbers are those of the node's inputs.
  static PointwiseLoop over(Operand first, std::vector<PointwiseStep> steps);

  /// For a kernel of this node that begins with the loop.
  target::KernelInfo info(std::string name, const Node& node) const;

  LoopNest nest(const Operands& operands) const;

  /// Its time on one thread.
  double microseconds(size_t elements) const;

  /// Computes these elements of the result.
  void run(const KernelCall& call, const LoopNest& nest, size_t position, size_t end) const;

  /// Computes all of it.
  Phase phase(const Operands& operands, int threads) const;

 private:
  void run_tile(const KernelCall& call, const LoopNest& nest, size_t position, size_t rows,
                size_t width) const;

  std::vector<Operand> operands_;
  std::vector<PointwiseStep> steps_;
  double fma_cycles_ = 0;  // For each vector.
};

}  // namespace graphopt::cpu
