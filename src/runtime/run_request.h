#pragma once

#include <graphopt/options.h>
#include <graphopt/tensor.h>

#include <span>

#include "platform/memory.h"

namespace graphopt::gpu {
class Lane;
}

namespace graphopt::runtime {

struct RunRequest {
  /// In the graph's order, with the plan's types and shapes.
  std::span<const Tensor* const> inputs;

  /// One for each graph output. An empty handle receives a new tensor; another is checked and written.
  std::span<Tensor> outputs;

  Arena& arena;
  const RunOptions& options;

  /// If not empty, receives each step's milliseconds.
  std::span<double> step_times;

  /// For a backend with a GPU.
  gpu::Lane* lane = nullptr;
};

}  // namespace graphopt::runtime
