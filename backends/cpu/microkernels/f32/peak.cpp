#include "cpu/microkernels/f32/peak.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

size_t repeat_multiply_adds() {
  // Enough independent sums to fill every unit's pipeline, and few enough to stay in registers.
  constexpr size_t kSums = HWY_ARCH_ARM_A64 ? 24 : 12;
  constexpr size_t kRepeats = 8192;
  constexpr hn::ScalableTag<float> kFloats;
  volatile float opaque = 0.5F;  // Keeps the compiler from working out the result, or dropping it.

  const auto half = hn::Set(kFloats, opaque);
  hn::Vec<decltype(kFloats)> sums[kSums];
  for (auto& sum : sums) sum = hn::Set(kFloats, opaque);
  for (size_t repeat = 0; repeat < kRepeats; ++repeat) {
    HWY_UNROLL(24)
    for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  for (const auto& sum : sums) opaque = hn::ReduceSum(kFloats, sum);
  return kRepeats * kSums * hn::Lanes(kFloats);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(repeat_multiply_adds);

size_t repeat_multiply_adds() { return HWY_DYNAMIC_DISPATCH(repeat_multiply_adds)(); }

}  // namespace graphopt::cpu
#endif
