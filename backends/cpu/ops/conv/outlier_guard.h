#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

// Winograd and FFT spread the rounding error of a tile's largest input, and any NaN or infinity, over all of
// its results. So these kernels compare their input with limits, and fall back on a direct algorithm if one
// is exceeded.

namespace graphopt::cpu {

/// The comparison in one run. Its limits lie at the start of the call's shared scratch memory.
class OutlierCheck {
 public:
  /// The limits are `factor` times the magnitude of the input's quiet parts.
  OutlierCheck(const ConvShape& sizes, float factor);

  const Images& input() const { return sizes_.input; }

  /// In whole cache lines.
  size_t scratch_bytes() const { return 2 * limit_floats_ * sizeof(float); }

  /// Finds a limit for each channel, and forgets the last run's outliers.
  void start(const KernelCall& call);

  /// Compares some pixels of the batch, in the vector that begins at `channel`. Tasks may call it at once.
  void compare(const KernelCall& call, size_t channel, Share pixels);

  bool has_outlier() const { return has_outlier_; }

 private:
  ConvShape sizes_;
  float factor_;
  size_t lanes_;
  size_t limit_floats_;
  std::atomic<bool> has_outlier_ = false;
};

using OutlierCheckPtr = std::shared_ptr<OutlierCheck>;

/// Starts the check, and compares the whole input.
BoundKernel scan_for_outliers(const OutlierCheckPtr& check, int threads);

/// The direct algorithm. Its weights are prepacked when it first runs, or at once in a strict session.
class OutlierFallback {
 public:
  OutlierFallback(const Convolution& convolution, const KernelContext& context);

  /// `fast`, and then the fallback if the check has found an outlier. It computes all results anew.
  std::optional<BoundKernel> after(BoundKernel fast, const OutlierCheckPtr& check,
                                   const Operands& operands) const;

 private:
  KernelPtr direct_;
};

}  // namespace graphopt::cpu
