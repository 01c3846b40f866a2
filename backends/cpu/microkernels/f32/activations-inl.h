// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_ACTIVATIONS_INL_H
#undef GRAPHOPT_CPU_ACTIVATIONS_INL_H
#else
#define GRAPHOPT_CPU_ACTIVATIONS_INL_H
#endif

#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/f32/elementwise.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

HWY_INLINE Vector by_sign(Vector x, Vector if_negative) {
  return hn::IfThenElse(hn::Lt(x, splat(0)), if_negative, x);
}

/// Its tail goes on below the least normal number.
HWY_INLINE Vector gradual_sigmoid(Vector x) {
  const Vector tail = exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), tail, splat(1)), hn::Add(tail, splat(1)));
}

HWY_INLINE Vector mish(Vector x) {
  const Vector e = exp(at_most(x, splat(20)));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, splat(2))));
}

/// Calls `use` with the formula of a function of one value that has no program, so that a loop around it has
/// no switch inside.
template <class Use>
HWY_INLINE void with_formula(const Function& function, const Use& use) {
  const Vector alpha = splat(function.alpha);
  const Vector beta = splat(function.beta);
  const auto hard_sigmoid = [=](Vector x)
                                HWY_ATTR { return clamp(hn::MulAdd(x, alpha, beta), splat(0), splat(1)); };
  switch (function.kind) {
    case Function::Kind::Relu:
      return use([](Vector x) HWY_ATTR { return at_least(x, splat(0)); });
    case Function::Kind::LeakyRelu:
      return use([=](Vector x) HWY_ATTR { return by_sign(x, hn::Mul(x, alpha)); });
    case Function::Kind::Clip:
      return use([=](Vector x) HWY_ATTR { return clamp(x, alpha, beta); });
    case Function::Kind::Elu:
      return use([=](Vector x) HWY_ATTR { return by_sign(x, hn::Mul(expm1_of_negative(x), alpha)); });
    case Function::Kind::Sigmoid:
      if (function.keeps_tails) return use([](Vector x) HWY_ATTR { return gradual_sigmoid(x); });
      return use([](Vector x) HWY_ATTR { return times_sigmoid(splat(1), x); });
    case Function::Kind::Swish:
      return use([slope = function.alpha](Vector x) HWY_ATTR { return times_sigmoid(x, x, slope); });
    case Function::Kind::HardSigmoid:
      return use(hard_sigmoid);
    case Function::Kind::HardSwish:
      return use([=](Vector x) HWY_ATTR { return hn::Mul(x, hard_sigmoid(x)); });
    case Function::Kind::Tanh:
      if (function.keeps_tails) return use([](Vector x) HWY_ATTR { return tanh(x); });
      return use([](Vector x) HWY_ATTR { return rational_tanh(x); });
    case Function::Kind::GeluErf:
      return use([](Vector x) HWY_ATTR { return gelu(x); });
    case Function::Kind::GeluTanh:
      return use([](Vector x) HWY_ATTR {
        constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
        return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), kSlope, kSlope * 0.044715F)));
      });
    case Function::Kind::Scale:
      return use([=](Vector x) HWY_ATTR { return hn::Mul(x, alpha); });
    case Function::Kind::Abs:
      return use([](Vector x) HWY_ATTR { return hn::Abs(x); });
    case Function::Kind::Neg:
      return use([](Vector x) HWY_ATTR { return hn::Neg(x); });
    case Function::Kind::Square:
      return use([](Vector x) HWY_ATTR { return hn::Mul(x, x); });
    case Function::Kind::Cube:
      return use([](Vector x) HWY_ATTR { return hn::Mul(hn::Mul(x, x), x); });
    case Function::Kind::Sqrt:
      return use([](Vector x) HWY_ATTR { return hn::Sqrt(x); });
    case Function::Kind::Reciprocal:
      return use([](Vector x) HWY_ATTR { return hn::Div(splat(1), x); });
    case Function::Kind::Exp:
      return use([](Vector x) HWY_ATTR { return exp(x); });
    case Function::Kind::Erf:
      if (function.keeps_tails) return use([](Vector x) HWY_ATTR { return erf(x); });
      return use([](Vector x) HWY_ATTR { return rational_erf(x); });
    case Function::Kind::Mish:
      return use([](Vector x) HWY_ATTR { return mish(x); });
    default:
      return;
  }
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
