#include "cpu/ops/conv/outlier_guard.h"

#include <algorithm>
#include <atomic>

#include "cpu/microkernels/f32/outliers.h"
#include "cpu/ops/conv/depthwise.h"
#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/ops/conv/naive.h"
#include "cpu/select/layouts.h"
#include "ops/data_movement/identity.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {

OutlierGuard::OutlierGuard(Convolution convolution, float factor, const KernelContext& context)
    : convolution_(std::move(convolution)),
      factor_(factor),
      context_{context.workers},
      lanes_(processor().lanes),
      limit_floats_(round_up(convolution_.input.channels, kLineFloats)) {
  convolution_.weights->pinned_tensor();  // Transformed weights are rounded, so keep the original.
  if (context.is_strict) direct();
}

size_t OutlierGuard::reserve_scratch(size_t bytes) {
  limits_offset_ = round_up(bytes, kAlignment);
  const auto im2col = convolution_.is_depthwise() ? std::nullopt : as_implicit_gemm(convolution_);
  return std::max(limits_offset_ + 2 * limit_floats_ * sizeof(float),
                  im2col ? implicit_gemm_scratch_bytes(*im2col, context_) : 0);
}

void OutlierGuard::find_limits(const KernelCall& call) const {
  cpu::find_limits(convolution_, call.input<float>(0), factor_, limits_in(call),
                   limits_in(call) + limit_floats_);
}

bool OutlierGuard::admits(const KernelCall& call, size_t channel, Share pixels) const {
  const Images& in = convolution_.input;
  for (size_t next = pixels.begin; next < pixels.end;) {
    const size_t count = std::min(pixels.end - next, in.pixels() - next % in.pixels());
    if (!is_within_limits(call.input<float>(0) + in.offset(next / in.pixels(), channel, next % in.pixels()),
                          count, in.block, Lanes::of(in, channel, lanes_).stored, limits_in(call) + channel))
      return false;
    next += count;
  }
  return true;
}

bool OutlierGuard::admits_all(const KernelCall& call) const {
  find_limits(call);
  const Images& in = convolution_.input;
  std::atomic<bool> is_within = true;
  context_.workers.split(in.count * in.pixels(), divide_up(kElementsPerThread, in.channels),
                         [&](size_t begin, size_t end) {
                           for (size_t channel = 0; channel < in.channels && is_within; channel += lanes_) {
                             if (!admits(call, channel, {begin, end})) is_within = false;
                           }
                         });
  return is_within;
}

BoundKernel& OutlierGuard::direct() const {
  const std::scoped_lock lock(mutex_);
  if (direct_) return bound_;
  const auto im2col = as_implicit_gemm(convolution_);
  direct_ = convolution_.is_depthwise() ? make_depthwise(convolution_, context_)
            : im2col                    ? make_implicit_gemm(*im2col, context_)
                                        : make_naive_conv(convolution_, context_.workers);
  ir::Graph graph;
  const Images& in = convolution_.input;
  const auto floats = static_cast<int64_t>(in.count * in.image_floats());
  const Node& node = graph.add_node(
      {ir::share(ops::Identity()), {graph.add_input({}, {ElementType::Float32, ir::Dims{floats}})}});
  return bound_ = direct_->bind(Operands(node)).value();
}

}  // namespace graphopt::cpu
