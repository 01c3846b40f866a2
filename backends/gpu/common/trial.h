#pragma once

#include <memory>
#include <vector>

#include "gpu/common/lane.h"

namespace graphopt::gpu {

/// One node on its own, with its real weights and seeded inputs, on which kernels for it are tried.
class Trial {
 public:
  /// The kernels outlive it.
  Trial(const ir::Node& node, std::span<const Kernel* const> kernels, const Driver& driver, Lane& lane);

  /// Runs a kernel, and returns the relative L2 error against float64 arithmetic, at most 1.
  double error(size_t kernel);

  /// The time of one run, in microseconds.
  double time(size_t kernel);

 private:
  double time_segment(size_t segment);

  const ir::Type& result_type_;
  Lane& lane_;
  Span result_;
  Tensor expected_;
  std::shared_ptr<const Playlist> playlist_;
  Replayer* replayer_;
};

}  // namespace graphopt::gpu
