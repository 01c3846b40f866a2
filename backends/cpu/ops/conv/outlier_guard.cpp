#include "cpu/ops/conv/outlier_guard.h"

#include <algorithm>

#include "base/rounding.h"
#include "cpu/microkernels/f32/outliers.h"
#include "cpu/ops/conv/depthwise.h"
#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/ops/conv/naive.h"
#include "platform/memory.h"

namespace graphopt::cpu {

OutlierCheck::OutlierCheck(const ConvShape& sizes, float factor)
    : sizes_(sizes),
      factor_(factor),
      lanes_(processor().lanes),
      limit_floats_(round_up(sizes.input.channels, kLineFloats)) {}

void OutlierCheck::start(const KernelCall& call) {
  auto* limits = reinterpret_cast<float*>(call.scratch);
  find_limits(sizes_, call.input<float>(0), factor_, limits, limits + limit_floats_);
  has_outlier_ = false;
}

void OutlierCheck::compare(const KernelCall& call, size_t channel, Share pixels) {
  const Images& in = sizes_.input;
  const float* limits = reinterpret_cast<const float*>(call.scratch) + channel;
  for (size_t next = pixels.begin; next < pixels.end;) {
    const size_t count = std::min(pixels.end - next, in.pixels() - next % in.pixels());
    if (!is_within_limits(call.input<float>(0) + in.offset(next / in.pixels(), channel, next % in.pixels()),
                          count, in.block, Lanes::of(in, channel, lanes_).stored, limits))
      has_outlier_ = true;
    next += count;
  }
}

BoundKernel scan_for_outliers(const OutlierCheckPtr& check, int threads) {
  const Images& in = check->input();
  Phase scan =
      split(in.count * in.pixels(), streaming_microseconds(in.count * in.image_floats() * sizeof(float)),
            threads, [check, lanes = processor().lanes](const KernelCall& call, size_t begin, size_t end) {
              for (size_t channel = 0; channel < check->input().channels; channel += lanes)
                check->compare(call, channel, {begin, end});
            });
  scan.begin = [check](const KernelCall& call) {
    check->start(call);
    return true;
  };
  BoundKernel bound = std::move(scan);
  bound.scratch_bytes = check->scratch_bytes();
  return bound;
}

OutlierFallback::OutlierFallback(const Convolution& convolution, const KernelContext& context) {
  convolution.weights->pinned_tensor();  // Transformed weights are rounded, so keep the original.
  const KernelContext untuned{context.workers};
  if (convolution.is_depthwise()) {
    direct_ = make_depthwise(convolution, untuned);
  } else if (suits_implicit_gemm(convolution)) {
    direct_ = make_implicit_gemm(convolution, untuned,
                                 context.is_strict ? Prepacking::Now : Prepacking::OnFirstRun);
  } else {
    direct_ = make_naive_conv(convolution, context.workers);
  }
}

std::optional<BoundKernel> OutlierFallback::after(BoundKernel fast, const OutlierCheckPtr& check,
                                                  const Operands& operands) const {
  std::optional<BoundKernel> direct = direct_->bind(operands);
  if (!direct) return std::nullopt;
  direct->only_if([check](const KernelCall& /*call*/) { return check->has_outlier(); });
  fast.then(*std::move(direct));
  return fast;
}

}  // namespace graphopt::cpu
