#include "cpu/microkernels/f32/outliers.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/outliers.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

bool all_finite(const float* x, size_t count) {
  auto finite = hn::FirstN(kFloats, kLanes);
  for_each_vector(count, [&](size_t i, size_t lanes)
                             HWY_ATTR { finite = hn::And(finite, hn::IsFinite(load(x + i, lanes))); });
  return hn::AllTrue(kFloats, finite);
}

HWY_INLINE float greatest_of(const float* x, size_t count) {
  if (count < kLanes) return *std::max_element(x, x + count);
  Vector greatest = hn::LoadU(kFloats, x + count - kLanes);
  for (size_t i = 0; i + kLanes < count; i += kLanes) greatest = hn::Max(greatest, hn::LoadU(kFloats, x + i));
  return hn::ReduceMax(kFloats, greatest);
}

/// The greatest magnitude of each channel in some neighbouring pixels.
HWY_INLINE void measure_place(const Images& in, const float* first, size_t pixels, float* peaks) {
  const size_t stored = in.stored_channels();
  const size_t vector_step = in.offset(0, kLanes);
  for (size_t channel = 0; channel < in.channels; channel += kLanes, first += vector_step) {
    Vector peak = splat(0);
    for (size_t i = 0; i < pixels; ++i)
      peak = hn::Max(peak, hn::Abs(load(first + i * in.block, std::min(kLanes, stored - channel))));
    hn::StoreU(peak, kFloats, peaks + channel);
  }
}

void limits_of(const ConvShape& sizes, const float* input, float factor, float* limits, float* peaks) {
  constexpr size_t kElementsPerPlace = 16;  // So many are seldom all near zero by chance.
  constexpr size_t kScatter = 2'654'435'761;
  constexpr float kLargest = 1e30F;  // No transform of it overflows.
  const Images& in = sizes.input;
  const size_t width = sizes.group_channels();
  const size_t run = std::min(hwy::DivCeil(kElementsPerPlace, width), hwy::DivCeil(in.pixels(), 16));
  const size_t all = in.count * in.pixels();
  const size_t places = std::min(std::clamp<size_t>(all / run / 64, 16, 32), all / run);

  std::fill_n(limits, hwy::RoundUpTo(in.channels, kLanes), kLargest);
  for (size_t place = 0; place < places; ++place) {
    const size_t start = place * all / places + place * kScatter % (all / places);
    const size_t pixel = std::min(start % in.pixels(), in.pixels() - run);
    measure_place(in, input + in.offset(start / in.pixels(), 0, pixel), run, peaks);
    for (size_t channel = 0; channel < in.channels; channel += width) {
      const float peak = greatest_of(peaks + channel, width);
      limits[channel] = std::min(limits[channel], factor * (peak == 0 ? 1 : peak));
    }
  }
  for (size_t channel = 0; channel < in.channels; channel += width)
    std::fill_n(limits + channel + 1, width - 1, limits[channel]);
}

// As integers, magnitudes keep their order, and NaN comes last.
bool within_limits(const float* first, size_t pixels, size_t pixel_step, size_t lanes, const float* limits) {
  const hn::RebindToSigned<hn::ScalableTag<float>> integers;
  auto peak = hn::Zero(integers);
  const auto scan = [&](size_t count) HWY_ATTR {
    HWY_UNROLL(4)
    for (size_t i = 0; i < pixels; ++i)
      peak = hn::Max(peak, hn::BitCast(integers, hn::Abs(load(first + i * pixel_step, count))));
  };
  lanes == kLanes ? scan(kLanes) : scan(lanes);
  return hn::AllFalse(integers, hn::Gt(peak, hn::BitCast(integers, hn::LoadU(kFloats, limits))));
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(all_finite);
HWY_EXPORT(limits_of);
HWY_EXPORT(within_limits);

bool are_finite(const float* x, size_t count) { return HWY_DYNAMIC_DISPATCH(all_finite)(x, count); }

void find_limits(const ConvShape& sizes, const float* input, float factor, float* limits, float* scratch) {
  HWY_DYNAMIC_DISPATCH(limits_of)(sizes, input, factor, limits, scratch);
}

bool is_within_limits(const float* first, size_t pixels, size_t pixel_step, size_t lanes,
                      const float* limits) {
  return HWY_DYNAMIC_DISPATCH(within_limits)(first, pixels, pixel_step, lanes, limits);
}

}  // namespace graphopt::cpu
#endif
