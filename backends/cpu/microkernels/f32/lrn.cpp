#include "cpu/microkernels/f32/lrn.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/lrn.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/microkernels/common/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

void normalize(const float* x, const Response& given, size_t count, float* y) {
  constexpr float kUsualBeta = 0.75F;
  const auto [window, step, factor, bias, beta] = given;
  for (size_t i = 0; i < count; i += kLanes) {
    Vector squares = splat(0);
    for (size_t k = 0; k < window; ++k) {
      const Vector neighbour = hn::LoadU(kFloats, x + i + k * step);
      squares = hn::MulAdd(neighbour, neighbour, squares);
    }
    const Vector base = hn::MulAdd(squares, splat(factor), splat(bias));
    const Vector root = hn::Sqrt(base);
    const Vector divisor =
        beta == kUsualBeta
            ? hn::Mul(root, hn::Sqrt(root))
            : hn::IfThenElse(hn::IsFinite(base),
                             hn::Exp(kFloats, hn::Mul(splat(beta), hn::Log(kFloats, base))), base);
    hn::StoreU(hn::Div(hn::LoadU(kFloats, x + i + (window - 1) / 2 * step), divisor), kFloats, y + i);
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(normalize);

void normalize_response(const float* x, const Response& response, size_t count, float* y) {
  HWY_DYNAMIC_DISPATCH(normalize)(x, response, count, y);
}

}  // namespace graphopt::cpu
#endif
