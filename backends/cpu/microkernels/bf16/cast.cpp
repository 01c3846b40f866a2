#include "cpu/microkernels/bf16/cast.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/bf16/cast.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/int8/quantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint32_t> kBits;
constexpr hn::Rebind<uint16_t, hn::ScalableTag<uint32_t>> kHalves;

void narrow_floats(const float* from, uint16_t* to, size_t length) {
  for_each_vector(length, [&](size_t i, size_t count) HWY_ATTR {
    const Vector value = load(from + i, count);
    const auto bits = hn::BitCast(kBits, value);
    const auto last_kept = hn::And(hn::ShiftRight<16>(bits), hn::Set(kBits, 1));
    const auto to_even = hn::Add(hn::Add(bits, hn::Set(kBits, 0x7FFF)), last_kept);
    const auto quiet = hn::Or(bits, hn::Set(kBits, 0x400000));
    const auto rounded = hn::IfThenElse(hn::RebindMask(kBits, hn::IsNaN(value)), quiet, to_even);
    store_some(hn::TruncateTo(kHalves, hn::ShiftRight<16>(rounded)), kHalves, to + i, count);
  });
}

void widen_halves(const uint16_t* from, float* to, size_t length) {
  for_each_vector(length, [&](size_t i, size_t count) HWY_ATTR {
    const auto bits = hn::ShiftLeft<16>(hn::PromoteTo(kBits, load_some(kHalves, from + i, count)));
    store(hn::BitCast(kFloats, bits), to + i, count);
  });
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(narrow_floats);
HWY_EXPORT(widen_halves);

void narrow_to_bfloat16(const float* from, uint16_t* to, size_t count) {
  HWY_DYNAMIC_DISPATCH(narrow_floats)(from, to, count);
}

void widen_from_bfloat16(const uint16_t* from, float* to, size_t count) {
  HWY_DYNAMIC_DISPATCH(widen_halves)(from, to, count);
}

}  // namespace graphopt::cpu
#endif
