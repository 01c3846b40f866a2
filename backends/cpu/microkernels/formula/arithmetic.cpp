#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/formula/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/formula/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr double kDivisionCycles = 10;

template <class Bytes, class V>
HWY_INLINE V chosen_by(Bytes conditions, V a, V b) {
  if constexpr (sizeof(hn::TFromV<V>) == 1) {
    return hn::IfThenElse(hn::Eq(conditions, full<V>(0)), b, a);
  } else {
    return hn::IfThenElse(hn::Eq(hn::PromoteTo(hn::DFromV<V>(), conditions), full<V>(0)), b, a);
  }
}

/// An integer Div, Remainder or Modulo. Where the operands are small, as indices are, it divides floats of
/// the same width: their rounded quotient cannot reach the next whole number.
template <Primitive kPrimitive, class V>
HWY_INLINE V divide_integers(V a, V b) {
  using T = hn::TFromV<V>;
  constexpr hn::DFromV<V> kTag;
  if (!hn::AllFalse(kTag, hn::Eq(b, full<V>(0)))) ops::refuse_zero_divisor();
  if constexpr (sizeof(T) >= sizeof(float)) {
    using Real = hwy::MakeFloat<T>;
    constexpr hn::ScalableTag<Real> kReals;
    constexpr int kBits = hwy::MantissaBits<Real>() - 1;
    const V offset = full<V>(hwy::IsSigned<T>() ? T{1} << (kBits - 1) : 0);
    const V large = hn::AndNot(full<V>((T{1} << kBits) - 1), hn::Or(hn::Add(a, offset), hn::Add(b, offset)));
    if (HWY_LIKELY(hn::AllTrue(kTag, hn::Eq(large, full<V>(0))))) {
      // A small integer is the difference of two floats' bits. AVX2 cannot convert 64 bits otherwise.
      const auto shift = hn::Set(kReals, Real{1.5} * hwy::MantissaEnd<Real>());
      const V shift_bits = hn::BitCast(kTag, shift);
      const auto x = hn::Sub(hn::BitCast(kReals, hn::Add(a, shift_bits)), shift);
      const auto y = hn::Sub(hn::BitCast(kReals, hn::Add(b, shift_bits)), shift);
      const auto quotient =
          kPrimitive == Primitive::Modulo ? hn::Floor(hn::Div(x, y)) : hn::Trunc(hn::Div(x, y));
      const auto result = kPrimitive == Primitive::Div ? quotient : hn::NegMulAdd(quotient, y, x);
      return hn::Sub(hn::BitCast(kTag, hn::Add(result, shift)), shift_bits);
    }
  }
  V quotient = hn::Div(a, b);
  // The least integer over -1 wraps around.
  if constexpr (hwy::IsSigned<T>()) quotient = hn::IfThenElse(hn::Eq(b, full<V>(-1)), hn::Neg(a), quotient);
  if (kPrimitive == Primitive::Div) return quotient;
  const V rest = hn::Sub(a, hn::Mul(quotient, b));
  if (kPrimitive == Primitive::Remainder) return rest;
  const auto has_wrong_sign = hn::And(hn::Ne(rest, full<V>(0)), hn::Lt(hn::Xor(rest, b), full<V>(0)));
  return hn::Add(rest, hn::IfThenElseZero(has_wrong_sign, b));
}

/// With a fused multiply-add it is exact, if the quotient's whole part is.
template <class V>
HWY_INLINE V real_remainder(V a, V b) {
  const V size = hn::Abs(b);
  const V quotient = hn::Floor(hn::Div(hn::Abs(a), size));
  const V rest = hn::NegMulAdd(quotient, size, hn::Abs(a));
  // The quotient may have been rounded up to a whole number.
  const V mended = hn::IfThenElse(hn::Lt(rest, full<V>(0)), hn::Add(rest, size), rest);
  const V limit = full<V>(HWY_NATIVE_FMA ? hwy::MantissaEnd<hn::TFromV<V>>() : 0);
  return or_reference(hn::CopySign(mended, a), hn::And(hn::Lt(quotient, limit), hn::IsFinite(b)),
                      Primitive::Remainder, a, b);
}

/// Those in which an integer's sign plays no part, so T is unsigned or a float.
template <class T>
PrimitiveLoop ring_loop(Primitive primitive) {
  using V = VectorOf<T>;
  switch (primitive) {
    case Primitive::Equal:
      return comparison_loop<T>([](V a, V b) HWY_ATTR { return hn::Eq(a, b); });
    case Primitive::NotEqual:
      return comparison_loop<T>([](V a, V b) HWY_ATTR { return hn::Not(hn::Eq(a, b)); });
    case Primitive::Add:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    case Primitive::Sub:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
    case Primitive::Mul:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
    default:
      return {};
  }
}

/// Those that only move bits, so T is unsigned.
template <class T>
PrimitiveLoop bits_loop(Primitive primitive) {
  using V = VectorOf<T>;
  using Bytes = hn::Vec<hn::Rebind<uint8_t, hn::ScalableTag<T>>>;
  constexpr double kLastBit = 8 * sizeof(T) - 1;
  switch (primitive) {
    case Primitive::Convert:
      return loop_of<T, T>([](V x) HWY_ATTR { return x; });
    case Primitive::Select:
      return loop_of<T, uint8_t, T, T>([](Bytes c, V a, V b) HWY_ATTR { return chosen_by(c, a, b); });
    case Primitive::And:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::And(a, b); });
    case Primitive::Or:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Or(a, b); });
    case Primitive::Xor:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Xor(a, b); });
    case Primitive::ShiftLeft:
      return loop_of<T, T, T>([](V x, V count) HWY_ATTR {
        const V valid = hn::And(count, full<V>(kLastBit));
        return hn::IfThenElseZero(hn::Eq(count, valid), hn::Shl(x, valid));
      });
    case Primitive::ShiftRight:
      return loop_of<T, T, T>([](V x, V count) HWY_ATTR {
        const V valid = hn::And(count, full<V>(kLastBit));
        return hn::IfThenElseZero(hn::Eq(count, valid), hn::Shr(x, valid));
      });
    default:
      return {};
  }
}

template <class T>
PrimitiveLoop order_loop(Primitive primitive) {
  using V = VectorOf<T>;
  if (primitive == Primitive::Less) return comparison_loop<T>([](V a, V b) HWY_ATTR { return hn::Lt(a, b); });
  return comparison_loop<T>([](V a, V b) HWY_ATTR { return hn::Le(a, b); });
}

template <class T>
PrimitiveLoop integer_loop(Primitive primitive) {
  using V = VectorOf<T>;
  switch (primitive) {
    case Primitive::Less:
    case Primitive::LessOrEqual:
      return order_loop<T>(primitive);
    case Primitive::Min:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Min(a, b); });
    case Primitive::Max:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Max(a, b); });
    case Primitive::Div:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return divide_integers<Primitive::Div>(a, b); },
                              2 * kDivisionCycles);
    case Primitive::Remainder:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return divide_integers<Primitive::Remainder>(a, b); },
                              2 * kDivisionCycles);
    case Primitive::Modulo:
      if constexpr (hwy::IsSigned<T>())
        return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return divide_integers<Primitive::Modulo>(a, b); },
                                2 * kDivisionCycles);
      return {};
    case Primitive::Abs:
      if constexpr (hwy::IsSigned<T>()) return loop_of<T, T>([](V x) HWY_ATTR { return hn::Abs(x); });
      return {};
    default:
      const PrimitiveLoop ring = ring_loop<hwy::MakeUnsigned<T>>(primitive);
      return ring.run != nullptr ? ring : bits_loop<hwy::MakeUnsigned<T>>(primitive);
  }
}

template <class T>
PrimitiveLoop real_loop(Primitive primitive) {
  using V = VectorOf<T>;
  // The roundings copy the sign, which SSE2's emulation drops from a zero.
  switch (primitive) {
    case Primitive::Less:
    case Primitive::LessOrEqual:
      return order_loop<T>(primitive);
    case Primitive::Min:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return minimum(a, b); });
    case Primitive::Max:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return maximum(a, b); });
    case Primitive::Div:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Div(a, b); }, kDivisionCycles);
    case Primitive::Remainder:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return real_remainder(a, b); }, 2 * kDivisionCycles);
    case Primitive::Abs:
      return loop_of<T, T>([](V x) HWY_ATTR { return hn::Abs(x); });
    case Primitive::CopySign:
      return loop_of<T, T, T>([](V x, V sign) HWY_ATTR { return hn::CopySign(x, sign); });
    case Primitive::Sqrt:
      return loop_of<T, T>([](V x) HWY_ATTR { return hn::Sqrt(x); }, kDivisionCycles);
    case Primitive::Floor:
      return loop_of<T, T>([](V x) HWY_ATTR { return hn::CopySign(hn::Floor(x), x); });
    case Primitive::Ceil:
      return loop_of<T, T>([](V x) HWY_ATTR { return hn::CopySign(hn::Ceil(x), x); });
    case Primitive::Round:
      return loop_of<T, T>([](V x) HWY_ATTR { return hn::CopySign(hn::Round(x), x); });
    case Primitive::Convert:
    case Primitive::Select:
      return bits_loop<hwy::MakeUnsigned<T>>(primitive);
    default:
      return ring_loop<T>(primitive);
  }
}

/// A stored bool may be any byte.
PrimitiveLoop bool_loop(Primitive primitive) {
  using T = uint8_t;
  using V = VectorOf<T>;
  static constexpr auto kBit = [](V x) HWY_ATTR { return hn::Min(x, full<V>(1)); };
  switch (primitive) {
    case Primitive::And:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return kBit(hn::Min(a, b)); });
    case Primitive::Or:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return kBit(hn::Or(a, b)); });
    case Primitive::Equal:
      return comparison_loop<T>([](V a, V b) HWY_ATTR { return hn::Eq(kBit(a), kBit(b)); });
    case Primitive::NotEqual:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::Xor(kBit(a), kBit(b)); });
    case Primitive::Less:
      return loop_of<T, T, T>([](V a, V b) HWY_ATTR { return hn::AndNot(kBit(a), kBit(b)); });
    case Primitive::LessOrEqual:
      return comparison_loop<T>([](V a, V b) HWY_ATTR { return hn::Le(kBit(a), kBit(b)); });
    default:
      return bits_loop<T>(primitive);
  }
}

PrimitiveLoop find_arithmetic_loop(Primitive primitive, ElementType type) {
  switch (type) {
    case ElementType::Float32:
      return real_loop<float>(primitive);
    case ElementType::Float64:
      return real_loop<double>(primitive);
    case ElementType::Float16:
    case ElementType::BFloat16:
      return primitive == Primitive::Select ? bits_loop<uint16_t>(primitive) : PrimitiveLoop();
    case ElementType::Int8:
      return integer_loop<int8_t>(primitive);
    case ElementType::Int16:
      return integer_loop<int16_t>(primitive);
    case ElementType::Int32:
      return integer_loop<int32_t>(primitive);
    case ElementType::Int64:
      return integer_loop<int64_t>(primitive);
    case ElementType::UInt8:
      return integer_loop<uint8_t>(primitive);
    case ElementType::UInt16:
      return integer_loop<uint16_t>(primitive);
    case ElementType::UInt32:
      return integer_loop<uint32_t>(primitive);
    case ElementType::UInt64:
      return integer_loop<uint64_t>(primitive);
    case ElementType::Bool:
      return bool_loop(primitive);
    default:
      return {};
  }
}

template <class T>
PrimitiveLoop typed_choice_loop(Primitive comparison) {
  using V = VectorOf<T>;
  if (comparison == Primitive::Less)
    return loop_of<T, T, T, T, T>([](V a, V b, V c, V d)
                                      HWY_ATTR { return hn::IfThenElse(hn::Lt(a, b), c, d); });
  if (comparison == Primitive::LessOrEqual)
    return loop_of<T, T, T, T, T>([](V a, V b, V c, V d)
                                      HWY_ATTR { return hn::IfThenElse(hn::Le(a, b), c, d); });
  return {};
}

PrimitiveLoop find_choice_loop(Primitive comparison, ElementType type) {
  if (type == ElementType::Float32) return typed_choice_loop<float>(comparison);
  return type == ElementType::Float64 ? typed_choice_loop<double>(comparison) : PrimitiveLoop();
}

/// Among the types that Pow mixes.
PrimitiveLoop find_convert_loop(ElementType from, ElementType to) {
  using enum ElementType;
  using Doubles = hn::ScalableTag<double>;
  using Longs = hn::ScalableTag<int64_t>;
  using Floats = hn::Rebind<float, Doubles>;
  using Ints = hn::Rebind<int32_t, Doubles>;
  static constexpr auto kToDoubles = [](auto x) HWY_ATTR { return hn::PromoteTo(Doubles(), x); };
  static constexpr auto kToFloats = [](auto x) HWY_ATTR { return hn::DemoteTo(Floats(), x); };
  static constexpr auto kToLongs = [](hn::Vec<Doubles> x) HWY_ATTR {
    return hn::ConvertTo(Longs(), hn::IfThenZeroElse(hn::IsNaN(x), x));
  };
  static constexpr auto kWrapped = [](hn::Vec<Longs> x) HWY_ATTR {
    return hn::TruncateTo(hn::RebindToUnsigned<Ints>(), hn::BitCast(hn::RebindToUnsigned<Longs>(), x));
  };
  const auto is = [&](ElementType source, ElementType target) { return from == source && to == target; };
  if (is(Float32, Float64)) return loop_of<double, float>(kToDoubles);
  if (is(Int32, Float64)) return loop_of<double, int32_t>(kToDoubles);
  if (is(Float64, Float32)) return loop_of<double, double>(kToFloats);
  if (is(Int64, Float32)) return loop_of<double, int64_t>(kToFloats);
  if (is(Float64, Int64)) return loop_of<double, double>(kToLongs);
  if (is(Int64, Int32)) return loop_of<double, int64_t>(kWrapped);
  if (is(Float64, Int32))
    return loop_of<double, double>([](hn::Vec<Doubles> x) HWY_ATTR { return kWrapped(kToLongs(x)); });
  if (is(Int64, Float64))
    return loop_of<double, int64_t>([](hn::Vec<Longs> x) HWY_ATTR { return hn::ConvertTo(Doubles(), x); });
  if (is(Int32, Int64))
    return loop_of<double, int32_t>([](hn::Vec<Ints> x) HWY_ATTR { return hn::PromoteTo(Longs(), x); });
  if (is(Int32, Float32))
    return loop_of<float, int32_t>([](VectorOf<int32_t> x) HWY_ATTR { return hn::ConvertTo(kFloats, x); });
  return {};
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(find_arithmetic_loop);
HWY_EXPORT(find_choice_loop);
HWY_EXPORT(find_convert_loop);

PrimitiveLoop arithmetic_loop(ops::Primitive primitive, ElementType type) {
  return HWY_DYNAMIC_DISPATCH(find_arithmetic_loop)(primitive, type);
}

PrimitiveLoop choice_loop(ops::Primitive comparison, ElementType type) {
  return HWY_DYNAMIC_DISPATCH(find_choice_loop)(comparison, type);
}

PrimitiveLoop convert_loop(ElementType from, ElementType to) {
  if (from == to) return arithmetic_loop(ops::Primitive::Convert, to);
  return HWY_DYNAMIC_DISPATCH(find_convert_loop)(from, to);
}

}  // namespace graphopt::cpu
#endif
