#include "cpu/convolution/outlier_guard.h"

#include <algorithm>
#include <atomic>

#include "cpu/convolution/depthwise.h"
#include "cpu/convolution/lowered_product.h"
#include "cpu/convolution/lowering.h"
#include "cpu/convolution/plain.h"
#include "cpu/vector/magnitudes.h"
#include "support/memory.h"
#include "support/sizes.h"

namespace graphopt::cpu {

OutlierGuard::OutlierGuard(Convolution convolution, float factor, Schedule schedule)
    : convolution_(std::move(convolution)),
      factor_(factor),
      schedule_{schedule.workers},
      limit_floats_(round_up(convolution_.input.channels, kLineFloats)) {
  convolution_.weights->pinned_tensor();  // A transformed form is rounded, and cannot give them back.
  if (schedule.is_strict) direct();
}

size_t OutlierGuard::reserve_scratch(size_t bytes) {
  limits_offset_ = round_up(bytes, kAlignment);
  const auto lowered = convolution_.is_depthwise() ? std::nullopt : lowerable(convolution_);
  return std::max(limits_offset_ + 2 * limit_floats_ * sizeof(float),
                  lowered ? lowered_scratch_bytes(*lowered, schedule_) : 0);
}

const float* OutlierGuard::find_limits(const KernelCall& call) const {
  auto* limits = reinterpret_cast<float*>(call.scratch + limits_offset_);
  cpu::find_limits(convolution_, call.input<float>(0), factor_, limits, limits + limit_floats_);
  return limits;
}

bool OutlierGuard::admits(const KernelCall& call) const {
  const float* limits = find_limits(call);
  const Images& input = convolution_.input;
  const size_t lanes = machine().lanes;
  const size_t vectors = divide_up(input.channels, lanes);
  std::atomic<bool> is_within = true;
  schedule_.workers.split(input.count * vectors, 1, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end && is_within; ++i) {
      if (!is_within_limits(input, call.input<float>(0), i / vectors, i % vectors * lanes, limits))
        is_within = false;
    }
  });
  return is_within;
}

const target::Kernel& OutlierGuard::direct() const {
  const std::scoped_lock lock(mutex_);
  if (direct_) return *direct_;
  const auto lowered = lowerable(convolution_);
  direct_ = convolution_.is_depthwise() ? lower_depthwise(convolution_, schedule_)
            : lowered                   ? lower_whole(*lowered, schedule_)
                                        : lower_plain(convolution_, schedule_.workers);
  return *direct_;
}

}  // namespace graphopt::cpu
