// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_MATH_INL_H
#undef GRAPHOPT_CPU_MATH_INL_H
#else
#define GRAPHOPT_CPU_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
using Vector = hn::Vec<hn::ScalableTag<float>>;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }

/// Reads `count` floats, at most kLanes; the other lanes are zero.
HWY_INLINE Vector load(const float* from, size_t count) {
  return count == kLanes ? hn::LoadU(kFloats, from) : hn::LoadN(kFloats, from, count);
}

HWY_INLINE void store(Vector value, float* to, size_t count) {
  if (count == kLanes) return hn::StoreU(value, kFloats, to);
  hn::StoreN(value, kFloats, to, count);
}

/// Calls body(offset, count) for each whole vector in `length`, and then for the rest.
template <class Body>
HWY_INLINE void for_each_vector(size_t length, const Body& body) {
  size_t offset = 0;
  for (; offset + kLanes <= length; offset += kLanes) body(offset, kLanes);
  if (offset < length) body(offset, length - offset);
}

// These keep a NaN in x. On x86 that is free: where the operands have no order, the second is the result.

template <class V>
HWY_INLINE V at_least(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  return hn::Max(bound, x);
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

template <class V>
HWY_INLINE V at_most(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

template <class V>
HWY_INLINE V clamp(V x, V low, V high) {
  return at_most(at_least(x, low), high);
}

// These keep a NaN on either side.

template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}
template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
}

/// c0 + x * (c1 + x * (...))
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

/// Adding it rounds to a whole number, which is then in the low bits.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr hn::ScalableTag<uint32_t> kFloatBits;

/// e^x as 2^n * (1 + fraction), where the low bits of `biased` are n + bias.
struct ReducedExponential {
  hn::Vec<hn::ScalableTag<uint32_t>> biased;
  Vector fraction;
};

HWY_INLINE ReducedExponential reduce_exponential(Vector x, float bias) {
  const Vector rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder + bias));
  const Vector n = hn::Sub(rounded, splat(kRounder + bias));
  // ln 2 in two parts, the first so short that its multiples are exact.
  const Vector r = hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  // A minimax polynomial, in Estrin's order: the length of the chain limits the speed.
  const Vector square = hn::Mul(r, r);
  const Vector high = hn::MulAdd(square, splat(0.0013882522F), polynomial(r, 0.04166720F, 0.00836652F));
  return {hn::BitCast(kFloatBits, rounded),
          hn::MulAdd(square, hn::MulAdd(square, high, polynomial(r, 0.49999997F, 0.16666543F)), r)};
}

/// e^x as scale * (1 + fraction), with scale a power of two. For x < 88; it is 0 below about -87.
struct Exponential {
  Vector scale;
  Vector fraction;
};

HWY_INLINE Exponential split_exponential(Vector x) {
  const auto [biased, fraction] = reduce_exponential(at_least(x, splat(-88)), 127);
  return {hn::BitCast(kFloats, hn::ShiftLeft<23>(biased)), fraction};
}

/// The power of two is applied in two halves, so that it overflows and underflows where it should.
HWY_INLINE Vector exp(Vector x) {
  const auto [biased, fraction] = reduce_exponential(clamp(x, splat(-104), splat(89)), 2 * 127);
  const auto half = hn::ShiftLeft<23>(hn::ShiftRight<1>(biased));
  const Vector first = hn::BitCast(kFloats, half);
  return hn::Mul(hn::MulAdd(first, fraction, first),
                 hn::BitCast(kFloats, hn::Sub(hn::ShiftLeft<23>(biased), half)));
}

/// e^x - 1, accurate near zero.
HWY_INLINE Vector expm1_of_negative(Vector x) {
  const Exponential e = split_exponential(x);
  return hn::MulAdd(e.scale, e.fraction, hn::Sub(e.scale, splat(1)));
}

/// 2^t as scale * power. At -127 the scale is zero, and at 128 infinite; t must not pass those.
struct PowerOfTwo {
  Vector scale;
  Vector power;
};

HWY_INLINE PowerOfTwo power_of_two(Vector t) {
  const Vector rounded = hn::Add(t, splat(kRounder + 127));
  // The minimax polynomial for 2^r on [-1/2, 1/2]; its relative error is below 1e-7.
  return {hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kFloatBits, rounded))),
          polynomial(hn::Sub(t, hn::Sub(rounded, splat(kRounder + 127))), 1.0F, 0.693147F, 0.24022242F,
                     0.055507336F, 0.009671513F, 0.0013264727F)};
}

/// e^x for x up to 0. It is quicker than exp(), and as exact relative to 1.
HWY_INLINE Vector decay(Vector x) {
  const PowerOfTwo two = power_of_two(at_least(hn::Mul(x, splat(std::numbers::log2e_v<float>)), splat(-127)));
  return hn::Mul(two.scale, two.power);
}

/// factor * sigmoid(slope * x), as factor / (1 + 2^t).
HWY_INLINE Vector times_sigmoid(Vector factor, Vector x, float slope = 1) {
  const Vector unbounded = hn::Mul(x, splat(-slope * std::numbers::log2e_v<float>));
  const PowerOfTwo two = power_of_two(clamp(unbounded, splat(-127), splat(128)));
  return hn::Div(factor, hn::MulAdd(two.scale, two.power, splat(1)));
}

/// A minimax quotient of polynomials. At the bound it has passed 1, however it is rounded.
HWY_INLINE Vector rational_tanh(Vector x) {
  x = clamp(x, splat(-10), splat(10));
  const Vector square = hn::Mul(x, x);
  const Vector above = polynomial(square, 1.0F, 0.13382687F, 0.0034974576F, 2.0635822e-5F, 1.3384288e-8F);
  const Vector below = polynomial(square, 1.0F, 0.46716008F, 0.02588436F, 3.2885172e-4F, 7.7902484e-7F);
  return clamp(hn::Div(hn::Mul(x, above), below), splat(-1), splat(1));
}

/// It reaches 1 no sooner than it should.
HWY_INLINE Vector tanh(Vector x) {
  const Vector e = expm1_of_negative(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySign(hn::Div(e, hn::Add(e, splat(2))), x);
}

inline constexpr float kFarTail = 6;

/// The chance that a normal variable exceeds t, for t from 0 to kFarTail. Its logarithm is a minimax
/// polynomial, weighted so that the error, also times t, is below 1e-7.
HWY_INLINE Vector normal_tail(Vector t) {
  const PowerOfTwo two =
      power_of_two(polynomial(t, -1.0F, -1.1511102F, -0.45915386F, -0.05268692F, 0.0073648253F,
                              -3.8016515e-4F, -8.2736515e-5F, 1.7449807e-5F, -1.0209861e-6F));
  return hn::Mul(two.scale, two.power);
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector t = at_most(hn::Abs(x), splat(kFarTail));
  return hn::NegMulAdd(t, normal_tail(t), at_least(x, splat(0)));
}

/// As rational_tanh().
HWY_INLINE Vector rational_erf(Vector x) {
  x = clamp(x, splat(-4.5F), splat(4.5F));
  const Vector square = hn::Mul(x, x);
  const Vector above =
      polynomial(square, 1.1283792F, 0.19024616F, 0.052719228F, 0.003756302F, 2.8424093e-4F, 2.0456928e-6F);
  const Vector below =
      polynomial(square, 1.0F, 0.5019342F, 0.114035144F, 0.014951188F, 0.0011594571F, 3.8012597e-5F);
  return clamp(hn::Div(hn::Mul(x, above), below), splat(-1), splat(1));
}

/// Near zero by its series, which keeps the relative error small.
HWY_INLINE Vector erf(Vector x) {
  const Vector series =
      polynomial(hn::Mul(x, x), 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const Vector t = at_most(hn::Mul(hn::Abs(x), splat(std::numbers::sqrt2_v<float>)), splat(kFarTail));
  const Vector far = hn::CopySign(hn::NegMulAdd(normal_tail(t), splat(2), splat(1)), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.5F)),
                        hn::Mul(hn::Mul(x, splat(2 * std::numbers::inv_sqrtpi_v<float>)), series), far);
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
