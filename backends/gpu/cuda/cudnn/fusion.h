#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "gpu/cuda/cudnn/planner.h"
#include "gpu/cuda/cudnn/problem.h"
#include "ir/graph.h"

namespace graphopt::cuda::cudnn {

/// All that follows a convolution's sums, in cuDNN's terms.
struct Fusion {
  std::vector<Pointwise> steps;
  std::vector<size_t> inputs;  ///< The node's input for each step that has an operand.
  Engines engines;             ///< Those that can run such steps.
};

/// Nothing if there is no bias or epilogue, or if cuDNN lacks a step. `result` is the Problem's.
std::optional<Fusion> fusion_of(const ir::Node& node, const Shape& result);

}  // namespace graphopt::cuda::cudnn
