#pragma once

#include <mutex>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// Winograd and FFT spread the rounding error of a tile's largest input, and any NaN or infinity, over all of
/// its results. So these kernels compare their input with limits, and fall back on a direct algorithm if one
/// is exceeded. The fallback's weights are prepacked when it is first needed.
class OutlierGuard {
 public:
  /// The limits are `factor` times the magnitude of the input's quiet parts.
  OutlierGuard(Convolution convolution, float factor, const KernelContext& context);

  /// Returns the scratch size of the whole step. The kernel's own `bytes` come first.
  size_t reserve_scratch(size_t bytes);

  /// Writes a limit for each channel to the call's scratch memory.
  void find_limits(const KernelCall& call) const;

  /// Whether these pixels of the batch are within the limits, in the vector that begins at `channel`.
  bool admits(const KernelCall& call, size_t channel, Share pixels) const;

  /// Finds the limits and checks the whole input.
  bool admits_all(const KernelCall& call) const;

  void run_directly(const KernelCall& call) const {
    target::run_phases(direct(), call, context_.workers.threads());
  }

 private:
  float* limits_in(const KernelCall& call) const {
    return reinterpret_cast<float*>(call.scratch + limits_offset_);
  }
  BoundKernel& direct() const;

  Convolution convolution_;
  float factor_;
  KernelContext context_;
  size_t lanes_;
  size_t limit_floats_;
  size_t limits_offset_ = 0;
  mutable std::mutex mutex_;
  mutable KernelPtr direct_;
  mutable BoundKernel bound_;
};

}  // namespace graphopt::cpu
