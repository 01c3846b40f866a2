#pragma once

#include <mutex>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/problem.h"
#include "cpu/select/algorithm.h"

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

  /// Leaves one for each channel in the call's scratch memory.
  void find_limits(const KernelCall& call) const;

  /// Whether some of the batch's pixels are within them, in the vector that begins at `channel`.
  bool admits(const KernelCall& call, size_t channel, Share pixels) const;

  /// Both at once, for the whole input.
  bool admits_all(const KernelCall& call) const;

  void run_directly(const KernelCall& call) const { direct().run(call); }

 private:
  float* limits_in(const KernelCall& call) const {
    return reinterpret_cast<float*>(call.scratch + limits_offset_);
  }
  const target::Kernel& direct() const;

  Convolution convolution_;
  float factor_;
  Schedule schedule_;
  size_t lanes_;
  size_t limit_floats_;
  size_t limits_offset_ = 0;
  mutable std::mutex mutex_;
  mutable KernelPtr direct_;
};

}  // namespace graphopt::cpu
