#pragma once

#include <mutex>

#include "cpu/algorithm.h"
#include "cpu/convolution/problem.h"

namespace graphopt::cpu {

/// A transform spreads the rounding error of a tile's largest input over all of its results, and a NaN or an
/// infinity too. So a kernel with one compares its input with limits, and past them leaves the run to a
/// direct algorithm. That one's weights are packed when the first such input comes.
class OutlierGuard {
 public:
  /// The limits are `factor` times the magnitude of the input's quiet parts.
  OutlierGuard(Convolution convolution, float factor, Schedule schedule);

  /// For the whole step, whose own `bytes` come first.
  size_t reserve_scratch(size_t bytes);

  /// One for each channel, and more up to a whole vector. They lie in the call's scratch
  /// memory.
  const float* find_limits(const KernelCall& call) const;

  /// Whether the whole input is within its limits.
  bool admits(const KernelCall& call) const;

  void run_directly(const KernelCall& call) const { direct().run(call); }

 private:
  const target::Kernel& direct() const;

  Convolution convolution_;
  float factor_;
  Schedule schedule_;
  size_t limit_floats_;
  size_t limits_offset_ = 0;
  mutable std::mutex mutex_;
  mutable KernelPtr direct_;
};

}  // namespace graphopt::cpu
