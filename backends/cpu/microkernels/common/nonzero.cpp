#include "cpu/microkernels/common/nonzero.h"

#include <cstring>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/common/nonzero.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
size_t mark_as(const MarkedElements& elements, uint64_t* marks) {
  constexpr hn::CappedTag<T, kMarksPerWord> kTag;
  const auto* data = static_cast<const T*>(elements.data);
  const size_t count = elements.count;
  const auto significant = static_cast<T>(hwy::LimitsMax<T>() >> (elements.has_signed_zero ? 1 : 0));
  size_t marked = 0;
  for (size_t first = 0; first < count; first += kMarksPerWord) {
    uint64_t word = 0;
    if (first + kMarksPerWord <= count) {
      for (size_t i = 0; i < kMarksPerWord; i += hn::Lanes(kTag)) {
        const auto bits = hn::And(hn::LoadU(kTag, data + first + i), hn::Set(kTag, significant));
        word |= hn::BitsFromMask(kTag, hn::Ne(bits, hn::Zero(kTag))) << i;
      }
    } else {
      for (size_t i = 0; first + i < count; ++i) {
        T bits = 0;
        std::memcpy(&bits, data + first + i, sizeof bits);
        word |= static_cast<uint64_t>((bits & significant) != 0) << i;
      }
    }
    *marks++ = word;
    marked += hwy::PopCount(word);
  }
  return marked;
}

size_t mark_elements(const MarkedElements& elements, uint64_t* marks) {
  if (elements.element_bytes == sizeof(uint8_t)) return mark_as<uint8_t>(elements, marks);
  if (elements.element_bytes == sizeof(uint16_t)) return mark_as<uint16_t>(elements, marks);
  if (elements.element_bytes == sizeof(uint32_t)) return mark_as<uint32_t>(elements, marks);
  return mark_as<uint64_t>(elements, marks);
}

void list_set_bits(const uint64_t* marks, size_t words, int64_t first, int64_t* positions) {
  for (size_t i = 0; i < words; ++i, first += kMarksPerWord) {
    for (uint64_t word = marks[i]; word != 0; word &= word - 1)
      *positions++ = first + static_cast<int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero64(word));
  }
}

/// In float64. Adding a half keeps each quotient farther from a whole number than its rounding error, as no
/// offset passes 2^48.
void divide_by_stride(int64_t* offsets, size_t count, int64_t stride, int64_t* quotients) {
  constexpr hn::ScalableTag<int64_t> kWhole;
  constexpr hn::ScalableTag<double> kReal;
  // The low bits of 2^52 + n are n, which spares conversions that only AVX-512 has.
  const auto bias = hn::Set(kReal, 0x1p52);
  const auto to_whole = [&](auto real)
                            HWY_ATTR { return hn::BitCast(kWhole, hn::Xor(hn::Add(real, bias), bias)); };
  const auto divisor = hn::Set(kReal, static_cast<double>(stride));
  const auto reciprocal = hn::Set(kReal, 1 / static_cast<double>(stride));
  size_t i = 0;
  for (; i + hn::Lanes(kWhole) <= count; i += hn::Lanes(kWhole)) {
    const auto offset = hn::Sub(hn::Or(hn::BitCast(kReal, hn::LoadU(kWhole, offsets + i)), bias), bias);
    const auto quotient = hn::Floor(hn::Mul(hn::Add(offset, hn::Set(kReal, 0.5)), reciprocal));
    hn::StoreU(to_whole(quotient), kWhole, quotients + i);
    hn::StoreU(to_whole(hn::NegMulAdd(quotient, divisor, offset)), kWhole, offsets + i);
  }
  for (; i < count; ++i) {
    quotients[i] = offsets[i] / stride;
    offsets[i] %= stride;
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(mark_elements);
HWY_EXPORT(list_set_bits);
HWY_EXPORT(divide_by_stride);

size_t mark_nonzero(const MarkedElements& elements, uint64_t* marks) {
  return HWY_DYNAMIC_DISPATCH(mark_elements)(elements, marks);
}

void list_marks(std::span<const uint64_t> marks, int64_t first, int64_t* positions) {
  HWY_DYNAMIC_DISPATCH(list_set_bits)(marks.data(), marks.size(), first, positions);
}

void divide_offsets(std::span<int64_t> offsets, int64_t stride, int64_t* quotients) {
  HWY_DYNAMIC_DISPATCH(divide_by_stride)(offsets.data(), offsets.size(), stride, quotients);
}

}  // namespace graphopt::cpu
#endif
