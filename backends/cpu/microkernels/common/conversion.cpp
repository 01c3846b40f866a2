#include "cpu/microkernels/common/conversion.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/microkernels/targets.h"
#include "tensor/stored_types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/common/conversion.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/bools-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// As many lanes of T as a vector has of the wider of From and To.
template <class T, class From, class To>
using Lanes = hn::Rebind<T, hn::ScalableTag<std::conditional_t<(sizeof(From) > sizeof(To)), From, To>>>;

constexpr hn::ScalableTag<float> kReals;
constexpr hn::ScalableTag<int32_t> kWords;
constexpr hn::ScalableTag<uint32_t> kBits;
using Reals = hn::Vec<hn::ScalableTag<float>>;
using Words = hn::Vec<hn::ScalableTag<int32_t>>;

constexpr int kFloatFractionBits = 23;
constexpr int kFloatBias = 127;

HWY_INLINE Words word(int32_t value) { return hn::Set(kWords, value); }

/// Stores formula(tag of the result, vector) for each vector.
template <class From, class To, class Formula>
HWY_INLINE void map_vectors(const void* from, void* to, size_t count, Formula formula) {
  constexpr Lanes<From, From, To> kFrom;
  constexpr Lanes<To, From, To> kTo;
  HWY_UNROLL(2)
  for (size_t i = 0; i < count; i += hn::MaxLanes(kTo))
    hn::StoreU(formula(kTo, hn::LoadU(kFrom, static_cast<const From*>(from) + i)), kTo,
               static_cast<To*>(to) + i);
}

/// An int32 vector as a vector of the tag's type.
template <class Tag, class Vector>
HWY_INLINE auto from_int32(Tag tag, Vector words) {
  using To = hn::TFromD<Tag>;
  if constexpr (std::is_same_v<To, int32_t>) {
    return words;
  } else if constexpr (std::is_same_v<To, float>) {
    return hn::ConvertTo(tag, words);
  } else if constexpr (sizeof(To) < sizeof(int32_t)) {
    return hn::TruncateTo(tag, hn::BitCast(hn::Rebind<uint32_t, Tag>(), words));
  } else if constexpr (std::is_same_v<To, uint64_t>) {
    return hn::BitCast(tag, hn::PromoteTo(hn::RebindToSigned<Tag>(), words));
  } else {
    return hn::PromoteTo(tag, words);
  }
}

template <class From, class To, bool kIsBool = false>
void widen(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<From, To>(from, to, count, [](auto tag, auto value) HWY_ATTR {
    if constexpr (kIsBool) value = hn::Min(value, hn::Set(Lanes<From, From, To>(), 1));
    if constexpr (sizeof(From) < sizeof(int32_t)) {
      return from_int32(tag, hn::PromoteTo(Lanes<int32_t, From, To>(), value));
    } else if constexpr (std::is_same_v<From, int32_t>) {
      return from_int32(tag, value);
    } else {
      return hn::PromoteTo(tag, value);
    }
  });
}

template <class From, class To>
void wrap(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<From, To>(from, to, count,
                        [](auto tag, auto value) HWY_ATTR { return hn::TruncateTo(tag, value); });
}

template <class From>
void test_nonzero(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  constexpr hn::ScalableTag<From> kTag;
  const auto* next = static_cast<const From*>(from);
  const auto is_nonzero = [&]() HWY_ATTR {
    return hn::Not(hn::Eq(hn::LoadU(kTag, std::exchange(next, next + hn::MaxLanes(kTag))), hn::Zero(kTag)));
  };
  store_bools<From>(is_nonzero, to, count);
}

/// Between a float and an integer type. A vector with a number that int32 lacks is converted lane by lane.
template <class From, class To>
void through_int32(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  constexpr Lanes<From, From, To> kFrom;
  constexpr Lanes<To, From, To> kTo;
  constexpr Lanes<int32_t, From, To> kMiddle;
  constexpr size_t kStep = hn::MaxLanes(kTo);
  for (size_t i = 0; i < count; i += kStep) {
    const From* source = static_cast<const From*>(from) + i;
    To* result = static_cast<To*>(to) + i;
    const auto value = hn::LoadU(kFrom, source);
    bool fits = false;
    hn::Vec<decltype(kMiddle)> words;
    if constexpr (std::is_floating_point_v<From>) {
      const auto is_small = hn::Lt(hn::Abs(value), hn::Set(kFrom, 0x1p31F));
      fits = hn::AllTrue(kFrom, is_small);
      if constexpr (std::is_same_v<From, float>) {
        words = hn::ConvertInRangeTo(kMiddle, value);
      } else {
        words = hn::DemoteInRangeTo(kMiddle, value);
      }
    } else {
      constexpr hn::ScalableTag<uint64_t> kLongs;
      constexpr bool kIsSigned = std::is_signed_v<From>;
      const auto bits = hn::BitCast(kLongs, value);
      const auto excess =
          hn::ShiftRight<kIsSigned ? 32 : 31>(hn::Add(bits, hn::Set(kLongs, kIsSigned ? 0x80000000U : 0U)));
      fits = hn::AllTrue(kLongs, hn::Eq(excess, hn::Zero(kLongs)));
      words = hn::BitCast(kMiddle, hn::TruncateTo(Lanes<uint32_t, From, To>(), bits));
    }
    if (HWY_LIKELY(fits)) {
      hn::StoreU(from_int32(kTo, words), kTo, result);
    } else {
      for (size_t lane = 0; lane < kStep; ++lane) result[lane] = convert<To>(source[lane]);
    }
  }
}

void narrow_float64(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<double, float>(from, to, count,
                             [](auto tag, auto value) HWY_ATTR { return hn::DemoteTo(tag, value); });
}

// It keeps 13 digits, two more than float16 has. So few survive even among bfloat16's subnormal numbers.
void round_to_odd(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<uint64_t, float>(from, to, count, [](auto tag, auto bits) HWY_ATTR {
    const auto dropped = hn::Set(hn::ScalableTag<uint64_t>(), (uint64_t{1} << 40U) - 1);
    const auto odd = hn::AndNot(dropped, hn::Or(bits, hn::Add(hn::And(bits, dropped), dropped)));
    return hn::DemoteTo(tag, hn::BitCast(hn::ScalableTag<double>(), odd));
  });
}

HWY_INLINE Reals without_payload(Reals value) {
  return hn::IfThenElse(hn::IsNaN(value), hn::CopySignToAbs(hn::BitCast(kReals, word(0x7FC00000)), value),
                        value);
}

void encode_float16(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<float, uint16_t>(from, to, count, [](auto tag, Reals value) HWY_ATTR {
    return hn::BitCast(tag, hn::DemoteTo(Lanes<hwy::float16_t, float, float>(), without_payload(value)));
  });
}

void decode_float16(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<uint16_t, float>(from, to, count, [](auto tag, auto bits) HWY_ATTR {
    const Reals value = hn::PromoteTo(tag, hn::BitCast(Lanes<hwy::float16_t, float, float>(), bits));
    if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) return value;
    // Without an instruction for it, Highway takes the exponent of infinity and NaN for an ordinary one.
    const auto is_special = hn::Ge(hn::Abs(value), hn::Set(tag, 0x1p16F));
    return hn::Or(value, hn::IfThenElseZero(is_special, hn::Inf(tag)));
  });
}

/// Drops the low bits, with ties to even.
template <class Tag, class Vector>
HWY_INLINE Vector shift_rounding(Tag tag, Vector bits, int dropped) {
  const Vector last_kept = hn::And(hn::ShiftRightSame(bits, dropped), hn::Set(tag, 1));
  return hn::ShiftRightSame(hn::Add(hn::Add(bits, hn::Set(tag, (1 << (dropped - 1)) - 1)), last_kept),
                            dropped);
}

// Unlike the processor's own conversion, this keeps subnormal numbers.
void encode_bfloat16(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<float, uint16_t>(from, to, count, [](auto tag, Reals value) HWY_ATTR {
    return hn::TruncateTo(tag, shift_rounding(kBits, hn::BitCast(kBits, without_payload(value)), 16));
  });
}

void decode_bfloat16(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<uint16_t, float>(from, to, count, [](auto tag, auto bits) HWY_ATTR {
    return hn::BitCast(tag, hn::ShiftLeft<16>(hn::PromoteTo(kBits, bits)));
  });
}

void encode_minifloat(const NarrowFormats& formats, const void* from, void* to, size_t count) {
  const int dropped = kFloatFractionBits - formats.fraction_bits;
  const Words rebias = word((kFloatBias - formats.bias) << formats.fraction_bits);
  const Reals least_normal = hn::Set(kReals, std::ldexp(1.0F, 1 - formats.bias));
  // Its last digit is worth the least subnormal number, so adding it rounds to a multiple of that.
  const Reals rounder = hn::Set(kReals, std::ldexp(1.0F, 1 - formats.bias + dropped));
  const Words largest = word(formats.largest);
  const Words overflow = word(formats.overflow);
  const Words nan = word(formats.nan);
  const Words sign = word(formats.sign);
  const Words negative_zero = word(formats.negative_zero);
  map_vectors<float, uint8_t>(from, to, count, [&](auto tag, Reals value) HWY_ATTR {
    const Reals magnitude = hn::Abs(value);
    const Words subnormal =
        hn::Sub(hn::BitCast(kWords, hn::Add(magnitude, rounder)), hn::BitCast(kWords, rounder));
    const Words normal =
        hn::Sub(hn::BitCast(kWords, shift_rounding(kBits, hn::BitCast(kBits, magnitude), dropped)), rebias);
    Words code = hn::IfThenElse(hn::RebindMask(kWords, hn::Lt(magnitude, least_normal)), subnormal, normal);
    code = hn::IfThenElse(hn::Gt(code, largest), overflow, code);
    code = hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(value)), nan, code);
    const Words minus = hn::IfThenElse(hn::Eq(code, word(0)), negative_zero, sign);
    code = hn::OrAnd(code, minus, hn::BroadcastSignBit(hn::BitCast(kWords, value)));
    return hn::TruncateTo(tag, hn::BitCast(kBits, code));
  });
}

void encode_power_of_two(const NarrowFormats& formats, const void* from, void* to, size_t count) {
  using enum Narrowing::Direction;
  constexpr int kBoost = 24;  // Makes subnormal numbers normal.
  constexpr int32_t kOne = 1 << kFloatFractionBits;
  const Narrowing narrowing = formats.narrowing;
  const Words carry = word(narrowing.direction == Up        ? kOne - 1
                           : narrowing.direction == Nearest ? kOne / 2
                                                            : 0);
  const Words largest = word(formats.largest);
  const Words nan = word(formats.nan);
  map_vectors<float, uint8_t>(from, to, count, [&](auto tag, Reals value) HWY_ATTR {
    const Reals magnitude = hn::Abs(value);
    const auto is_small = hn::Lt(magnitude, hn::Set(kReals, 1));
    const Reals normal =
        hn::IfThenElse(is_small, hn::Mul(magnitude, hn::Set(kReals, 1 << kBoost)), magnitude);
    const Words exponent =
        hn::Sub(hn::ShiftRight<kFloatFractionBits>(hn::Add(hn::BitCast(kWords, normal), carry)),
                hn::IfThenElseZero(hn::RebindMask(kWords, is_small), word(kBoost)));
    Words code = hn::Clamp(exponent, word(0), largest);
    if (!narrowing.saturate) code = hn::IfThenElse(hn::Eq(code, exponent), code, nan);
    code = hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(value)), nan, code);
    return hn::TruncateTo(tag, hn::BitCast(kBits, code));
  });
}

template <size_t kPerByte>
void look_up(const NarrowFormats& formats, const void* from, void* to, size_t count) {
  const float* decoded = formats.decoded.data();
  for (size_t i = 0; i < count / kPerByte; ++i) {
    std::memcpy(static_cast<float*>(to) + i * kPerByte,
                decoded + static_cast<const uint8_t*>(from)[i] * kPerByte, kPerByte * sizeof(float));
  }
}

/// The bytes of each Group become one.
template <class Group>
void pack(const NarrowFormats& /*formats*/, const void* from, void* to, size_t count) {
  map_vectors<Group, uint8_t>(from, to, count / sizeof(Group), [](auto tag, auto bytes) HWY_ATTR {
    constexpr hn::ScalableTag<Group> kGroups;
    if constexpr (sizeof(Group) == 2) {
      bytes = hn::And(bytes, hn::Set(kGroups, 0x0F0F));
      return hn::TruncateTo(tag, hn::Or(bytes, hn::ShiftRight<4>(bytes)));
    } else {
      bytes = hn::And(bytes, hn::Set(kGroups, 0x03030303));
      bytes = hn::Or(bytes, hn::ShiftRight<6>(bytes));
      return hn::TruncateTo(tag, hn::Or(bytes, hn::ShiftRight<12>(bytes)));
    }
  });
}

ConversionLoop find_conversion_loop(ElementType from, ElementType to) {
  using enum ElementType;
  if (is_narrow(from))
    return bit_width(from) == 8 ? look_up<1> : bit_width(from) == 4 ? look_up<2> : look_up<4>;
  if (is_narrow_integer(to)) return bit_width(to) == 4 ? pack<uint16_t> : pack<uint32_t>;
  if (is_narrow_float(to)) return to == Float8E8M0 ? encode_power_of_two : encode_minifloat;

  struct Row {
    ElementType from;
    ElementType to;
    ConversionLoop loop;
  };
  static constexpr auto kRows = std::to_array<Row>({
      {Bool, Int32, widen<uint8_t, int32_t, true>},
      {Bool, Float32, widen<uint8_t, float, true>},
      {UInt8, Int32, widen<uint8_t, int32_t>},
      {UInt8, Float32, widen<uint8_t, float>},
      {Int8, Int32, widen<int8_t, int32_t>},
      {Int8, Float32, widen<int8_t, float>},
      {UInt16, Int32, widen<uint16_t, int32_t>},
      {UInt16, Float32, widen<uint16_t, float>},
      {Int16, Int32, widen<int16_t, int32_t>},
      {Int16, Float32, widen<int16_t, float>},
      {UInt32, Int64, widen<uint32_t, uint64_t>},
      {Int32, Bool, test_nonzero<int32_t>},
      {Int32, Int8, wrap<uint32_t, uint8_t>},
      {Int32, Int16, wrap<uint32_t, uint16_t>},
      {Int32, Int64, widen<int32_t, int64_t>},
      {Int32, Float32, widen<int32_t, float>},
      {Int32, Float64, widen<int32_t, double>},
      {Int64, Bool, test_nonzero<int64_t>},
      {Int64, Int32, wrap<uint64_t, uint32_t>},
      {Int64, Float32, through_int32<int64_t, float>},
      {Int64, Float64, through_int32<int64_t, double>},
      {UInt64, Float32, through_int32<uint64_t, float>},
      {UInt64, Float64, through_int32<uint64_t, double>},
      {Float16, Float32, decode_float16},
      {BFloat16, Float32, decode_bfloat16},
      {Float32, Bool, test_nonzero<float>},
      {Float32, Int8, through_int32<float, uint8_t>},
      {Float32, Int32, through_int32<float, int32_t>},
      {Float32, Int64, through_int32<float, int64_t>},
      {Float32, UInt64, through_int32<float, uint64_t>},
      {Float32, Float16, encode_float16},
      {Float32, BFloat16, encode_bfloat16},
      {Float32, Float64, widen<float, double>},
      {Float64, Bool, test_nonzero<double>},
      {Float64, Int32, through_int32<double, int32_t>},
      {Float64, Int64, through_int32<double, int64_t>},
      {Float64, UInt64, through_int32<double, uint64_t>},
      {Float64, Float32, narrow_float64},
  });
  for (const Row& row : kRows) {
    if (row.from == from && row.to == to) return row.loop;
  }
  return nullptr;
}

ConversionLoop find_round_to_odd_loop() { return round_to_odd; }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(find_conversion_loop);
HWY_EXPORT(find_round_to_odd_loop);

ConversionLoop conversion_loop(ElementType from, ElementType to) {
  return HWY_DYNAMIC_DISPATCH(find_conversion_loop)(from, to);
}

ConversionLoop round_to_odd_loop() { return HWY_DYNAMIC_DISPATCH(find_round_to_odd_loop)(); }

}  // namespace graphopt::cpu
#endif
