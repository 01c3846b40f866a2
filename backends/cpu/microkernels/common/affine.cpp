#include "cpu/microkernels/common/affine.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/common/affine.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Stores formula(x, scale, zero) for each vector of each run of elements. A run has one parameter, or with
/// kVaries a row of them.
template <bool kVaries, class Real, class Formula>
HWY_INLINE void map_runs(const AffineParameters<Real> parameters, size_t first, size_t count,
                         const Real* from, Real* to, Formula formula) {
  constexpr hn::ScalableTag<Real> kReals;
  constexpr size_t kStep = hn::MaxLanes(kReals);
  const ParameterMap& map = parameters.map;
  size_t slice_start = first / map.slice * map.slice_step;
  size_t within = first % map.slice;
  size_t group = within / map.group;
  size_t group_end = std::min((group + 1) * map.group, map.slice);
  size_t column = kVaries ? within % map.width : 0;
  for (size_t begin = 0, end = 0; begin < count; begin = end, column = 0) {
    end = std::min(count, begin + (kVaries ? map.width - column : group_end - within));
    const size_t index = (slice_start + group) * map.width + column;
    const auto scale = hn::Set(kReals, parameters.scales[index]);
    const auto zero = hn::Set(kReals, parameters.zeros[index]);
    const auto result = [&](auto x, size_t i) HWY_ATTR {
      if constexpr (!kVaries) return formula(x, scale, zero);
      return formula(x, hn::LoadU(kReals, parameters.scales + index + (i - begin)),
                     hn::LoadU(kReals, parameters.zeros + index + (i - begin)));
    };
    // A vector may reach into the next runs, which overwrite it.
    size_t i = begin;
    for (const size_t stop = std::min(end, count - std::min(count, kStep - 1)); i < stop; i += kStep)
      hn::StoreU(result(hn::LoadU(kReals, from + i), i), kReals, to + i);
    if (i < end) hn::StoreN(result(hn::LoadN(kReals, from + i, end - i), i), kReals, to + i, end - i);

    within += end - begin;
    if (within < group_end) continue;
    ++group;
    if (within == map.slice) {
      within = group = 0;
      slice_start += map.slice_step;
    }
    group_end = std::min(within + map.group, map.slice);
  }
}

template <class Real>
HWY_INLINE void apply_step(AffineStep step, const AffineParameters<Real>& parameters, size_t first,
                           size_t count, const Real* from, Real* to) {
  using Reals = hn::Vec<hn::ScalableTag<Real>>;
  const Reals low = hn::Set(hn::ScalableTag<Real>(), parameters.low);
  const Reals high = hn::Set(hn::ScalableTag<Real>(), parameters.high);
  const auto run = [&](auto formula) HWY_ATTR {
    parameters.map.width > 1 ? map_runs<true>(parameters, first, count, from, to, formula)
                             : map_runs<false>(parameters, first, count, from, to, formula);
  };
  switch (step) {
    case AffineStep::Divide:
      return run([](Reals x, Reals scale, Reals /*zero*/) HWY_ATTR { return hn::Div(x, scale); });
    case AffineStep::Offset:
      return run([](Reals x, Reals /*scale*/, Reals zero) HWY_ATTR { return hn::Add(x, zero); });
    case AffineStep::RoundOffset:
      return run([=](Reals x, Reals /*scale*/, Reals zero) HWY_ATTR {
        const Reals steps = hn::Add(hn::Round(x), zero);
        return hn::IfThenElse(hn::Lt(steps, low), low, hn::IfThenElse(hn::Gt(steps, high), high, steps));
      });
    case AffineStep::Dequantize:
      return run([](Reals x, Reals scale, Reals zero) HWY_ATTR { return hn::Mul(hn::Sub(x, zero), scale); });
  }
}

void affine_floats(AffineStep step, const AffineParameters<float>& parameters, size_t first, size_t count,
                   const float* from, float* to) {
  apply_step(step, parameters, first, count, from, to);
}

void affine_doubles(AffineStep step, const AffineParameters<double>& parameters, size_t first, size_t count,
                    const double* from, double* to) {
  apply_step(step, parameters, first, count, from, to);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(affine_floats);
HWY_EXPORT(affine_doubles);

void apply_affine(AffineStep step, const AffineParameters<float>& parameters, size_t first, size_t count,
                  const float* from, float* to) {
  HWY_DYNAMIC_DISPATCH(affine_floats)(step, parameters, first, count, from, to);
}

void apply_affine(AffineStep step, const AffineParameters<double>& parameters, size_t first, size_t count,
                  const double* from, double* to) {
  HWY_DYNAMIC_DISPATCH(affine_doubles)(step, parameters, first, count, from, to);
}

}  // namespace graphopt::cpu
#endif
