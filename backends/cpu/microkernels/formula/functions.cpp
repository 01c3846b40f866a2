#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/formula/functions.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/microkernels/formula/loops-inl.h"

// Highway's functions, each extended from its valid range to all numbers.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr double kFunctionCycles = 24;

/// The first number for float32, and the second for float64.
template <class V>
HWY_INLINE V by_type(double if_float, double if_double) {
  return full<V>(sizeof(hn::TFromV<V>) == sizeof(float) ? if_float : if_double);
}

/// Keeps the result infinite, and its exponent within an integer.
template <class V>
HWY_INLINE V just_past_overflow(V x) {
  return at_most(x, by_type<V>(89, 710));
}

template <class V>
HWY_INLINE V exponential(V x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(hn::DFromV<V>(), just_past_overflow(x)));
}

HWY_INLINE Vector exponential(Vector x) { return exp(x); }

/// Half of the result is computed, so that the power of two does not overflow before it should.
HWY_INLINE Vector exponential_minus_one(Vector x) {
  const auto [biased, fraction] = reduce_exponential(clamp(x, splat(-20), splat(89)), 126);
  const Vector scale = hn::BitCast(kFloats, hn::ShiftLeft<23>(biased));
  const Vector half = hn::MulAdd(scale, fraction, hn::Sub(scale, splat(0.5F)));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0x1p-25F)), x, hn::Add(half, half));
}

template <class V>
HWY_INLINE V exponential_minus_one(V x) {
  return hn::CopySign(hn::Expm1(hn::DFromV<V>(), just_past_overflow(x)), x);
}

/// Corrects `y`, the logarithm of x, where x is not a finite positive number.
template <class V>
HWY_INLINE V with_logarithm_limits(V y, V x) {
  const V zero = full<V>(0);
  const V outside = hn::IfThenElse(hn::Eq(x, zero), full<V>(-INFINITY), hn::NaN(hn::DFromV<V>()));
  return hn::IfThenElse(hn::Gt(x, zero), hn::IfThenElse(hn::Eq(x, full<V>(INFINITY)), x, y), outside);
}

template <class V>
HWY_INLINE V logarithm(V x) {
  return with_logarithm_limits(hn::Log(hn::DFromV<V>(), x), x);
}

template <class V>
HWY_INLINE V logarithm_of_one_plus(V x) {
  return with_logarithm_limits(hn::Log1p(hn::DFromV<V>(), x), hn::Add(x, full<V>(1)));
}

/// Sin, Cos or Tan, for an argument that Highway can reduce.
template <Primitive kFunction, class V>
HWY_INLINE V circular_nearby(V x) {
  if constexpr (kFunction == Primitive::Tan) {
    return hn::Div(circular_nearby<Primitive::Sin>(x), circular_nearby<Primitive::Cos>(x));
  } else {
    constexpr bool kIsSine = kFunction == Primitive::Sin;
    const V one = full<V>(1);
    const V y = kIsSine ? hn::Sin(hn::DFromV<V>(), x) : hn::Cos(hn::DFromV<V>(), x);
    // Near zero the first term of the series is exact, and keeps the sign of -0.
    const auto is_tiny = hn::Lt(hn::Abs(x), by_type<V>(0x1p-12, 0x1p-27));
    return hn::IfThenElse(is_tiny, kIsSine ? x : one, clamp(y, hn::Neg(one), one));
  }
}

template <Primitive kFunction>
HWY_INLINE VectorOf<double> circular(VectorOf<double> x) {
  const auto is_near = hn::Not(hn::Gt(hn::Abs(x), full<VectorOf<double>>(0x1p26)));
  return or_reference(circular_nearby<kFunction>(x), is_near, kFunction, x, x);
}

template <Primitive kFunction>
HWY_NOINLINE Vector circular_in_doubles(Vector x) {
  const hn::ScalableTag<double> doubles;
  const hn::Half<hn::ScalableTag<float>> half;
  return hn::Combine(kFloats, hn::DemoteTo(half, circular<kFunction>(hn::PromoteUpperTo(doubles, x))),
                     hn::DemoteTo(half, circular<kFunction>(hn::PromoteLowerTo(doubles, x))));
}

/// The phases in a vocoder often pass the range of float32's reduction, so those stay in vectors too.
template <Primitive kFunction>
HWY_INLINE Vector circular(Vector x) {
  const auto is_far = hn::Gt(hn::Abs(x), splat(HWY_NATIVE_FMA ? 39000 : 1000));
  const Vector nearby = circular_nearby<kFunction>(x);
  if (hn::AllFalse(kFloats, is_far)) return nearby;
  return hn::IfThenElse(is_far, circular_in_doubles<kFunction>(x), nearby);
}

/// Sinh or Cosh. Just before they overflow, e^x already has.
template <Primitive kFunction, class V>
HWY_INLINE V hyperbolic(V x) {
  const hn::DFromV<V> tag;
  const auto is_small = hn::Lt(hn::Abs(x), by_type<V>(88, 709));
  if constexpr (kFunction == Primitive::Sinh) {
    return or_reference(hn::Sinh(tag, x), is_small, kFunction, x, x);
  } else {
    const V e = hn::Exp(tag, hn::Abs(x));
    const V half = full<V>(0.5);
    return or_reference(hn::MulAdd(e, half, hn::Div(half, e)), is_small, kFunction, x, x);
  }
}

template <class V>
HWY_INLINE V inverse_sinh(V x) {
  return hn::IfThenElse(hn::IsFinite(x), hn::Asinh(hn::DFromV<V>(), x), x);
}

template <class V>
HWY_INLINE V inverse_cosh(V x) {
  const hn::DFromV<V> tag;
  return hn::IfThenElse(hn::Lt(x, full<V>(1)), hn::NaN(tag),
                        hn::IfThenElse(hn::IsFinite(x), hn::Acosh(tag, x), x));
}

template <class V>
HWY_INLINE V inverse_tanh(V x) {
  const V size = hn::Abs(x);
  const V ratio = hn::Div(hn::Add(size, size), hn::Sub(full<V>(1), size));
  return hn::CopySign(hn::Mul(logarithm_of_one_plus(ratio), full<V>(0.5)), x);
}

/// With the special cases of C's pow().
template <class V>
HWY_INLINE V power(V base, V exponent) {
  const V zero = full<V>(0);
  const V size = hn::Abs(base);
  const auto is_one = hn::Or(hn::Eq(exponent, zero), hn::Eq(size, full<V>(1)));
  const V magnitude = exponential(hn::IfThenZeroElse(is_one, hn::Mul(exponent, logarithm(size))));
  const V half = hn::Mul(exponent, full<V>(0.5));
  const auto is_whole = hn::Eq(hn::Floor(exponent), exponent);
  const auto is_odd = hn::AndNot(hn::Eq(hn::Floor(half), half), is_whole);
  const auto is_complex = hn::AndNot(is_whole, hn::And(hn::Lt(base, zero), hn::IsFinite(base)));
  return hn::IfThenElse(is_complex, hn::NaN(hn::DFromV<V>()),
                        hn::CopySign(magnitude, hn::IfThenElseZero(is_odd, base)));
}

template <class T>
PrimitiveLoop typed_function_loop(Primitive primitive) {
  using V = VectorOf<T>;
  using D = hn::ScalableTag<T>;
  const auto of = [](auto function) { return loop_of<T, T>(function, kFunctionCycles); };
  switch (primitive) {
    case Primitive::Exp:
      return of([](V x) HWY_ATTR { return exponential(x); });
    case Primitive::Expm1:
      return of([](V x) HWY_ATTR { return exponential_minus_one(x); });
    case Primitive::Log:
      return of([](V x) HWY_ATTR { return logarithm(x); });
    case Primitive::Log1p:
      return of([](V x) HWY_ATTR { return logarithm_of_one_plus(x); });
    case Primitive::Sin:
      return of([](V x) HWY_ATTR { return circular<Primitive::Sin>(x); });
    case Primitive::Cos:
      return of([](V x) HWY_ATTR { return circular<Primitive::Cos>(x); });
    case Primitive::Tan:
      return of([](V x) HWY_ATTR { return circular<Primitive::Tan>(x); });
    case Primitive::Asin:
      return of([](V x) HWY_ATTR { return hn::Asin(D(), x); });
    case Primitive::Acos:
      return of([](V x) HWY_ATTR { return hn::Acos(D(), x); });
    case Primitive::Atan:
      return of([](V x) HWY_ATTR { return hn::Atan(D(), x); });
    case Primitive::Sinh:
      return of([](V x) HWY_ATTR { return hyperbolic<Primitive::Sinh>(x); });
    case Primitive::Cosh:
      return of([](V x) HWY_ATTR { return hyperbolic<Primitive::Cosh>(x); });
    case Primitive::Tanh:
      return of([](V x) HWY_ATTR { return hn::Tanh(D(), x); });
    case Primitive::Asinh:
      return of([](V x) HWY_ATTR { return inverse_sinh(x); });
    case Primitive::Acosh:
      return of([](V x) HWY_ATTR { return inverse_cosh(x); });
    case Primitive::Atanh:
      return of([](V x) HWY_ATTR { return inverse_tanh(x); });
    default:
      return {};
  }
}

PrimitiveLoop find_function_loop(Primitive primitive, ElementType type) {
  using Doubles = VectorOf<double>;
  if (type == ElementType::Float32) {
    if (primitive != Primitive::Erf) return typed_function_loop<float>(primitive);
    return loop_of<float, float>([](Vector x) HWY_ATTR { return erf(x); }, kFunctionCycles);
  }
  if (type != ElementType::Float64) return {};
  if (primitive != Primitive::Pow) return typed_function_loop<double>(primitive);
  return loop_of<double, double, double>([](Doubles a, Doubles b) HWY_ATTR { return power(a, b); },
                                         3 * kFunctionCycles);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(find_function_loop);

PrimitiveLoop function_loop(ops::Primitive primitive, ElementType type) {
  return HWY_DYNAMIC_DISPATCH(find_function_loop)(primitive, type);
}

}  // namespace graphopt::cpu
#endif
