#include "cpu/microkernels/common/affine.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/common/affine.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/common/vector_group-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// Stores formula(x, scale, zero) for each vector of each run of elements. A run has one parameter, or with
/// kVaries a row of them.
template <bool kVaries, class Real, class From, class To, class Formula>
HWY_INLINE void map_runs(const AffineParameters<Real> parameters, size_t first, size_t count,
                         const From* from, To* to, Formula formula) {
  constexpr hn::ScalableTag<Real> kReals;
  constexpr hn::Rebind<From, decltype(kReals)> kFrom;
  constexpr hn::Rebind<To, decltype(kReals)> kTo;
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
      hn::StoreU(result(hn::LoadU(kFrom, from + i), i), kTo, to + i);
    if (i < end) hn::StoreN(result(hn::LoadN(kFrom, from + i, end - i), i), kTo, to + i, end - i);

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

template <class From, class To, class Real, class Formula>
HWY_INLINE void map_all(const AffineParameters<Real>& parameters, size_t first, size_t count,
                        const void* from, void* to, Formula formula) {
  const auto* source = static_cast<const From*>(from);
  parameters.map.width > 1 ? map_runs<true>(parameters, first, count, source, static_cast<To*>(to), formula)
                           : map_runs<false>(parameters, first, count, source, static_cast<To*>(to), formula);
}

template <class Real, AffineStep kStep>
HWY_FLATTEN void take_step(const AffineParameters<Real>& parameters, size_t first, size_t count,
                           const void* from, void* to) {
  using Reals = hn::Vec<hn::ScalableTag<Real>>;
  const Reals low = hn::Set(hn::ScalableTag<Real>(), parameters.low);
  const Reals high = hn::Set(hn::ScalableTag<Real>(), parameters.high);
  map_all<Real, Real>(parameters, first, count, from, to, [=](Reals x, Reals scale, Reals zero) HWY_ATTR {
    if (kStep == AffineStep::Divide) return hn::Div(x, scale);
    if (kStep == AffineStep::Offset) return hn::Add(x, zero);
    if (kStep == AffineStep::RoundOffset) return clamp(hn::Add(hn::Round(x), zero), low, high);
    return hn::Mul(hn::Sub(x, zero), scale);
  });
}

/// To the unsigned type of the result's width. NaN gives 0.
template <class To>
HWY_FLATTEN void quantize_to(const AffineParameters<float>& parameters, size_t first, size_t count,
                             const void* from, void* to) {
  const Vector low = splat(parameters.low);
  const Vector high = splat(parameters.high);
  map_all<float, To>(parameters, first, count, from, to, [=](Vector x, Vector scale, Vector zero) HWY_ATTR {
    const Vector steps = clamp(hn::Add(hn::Round(hn::Div(x, scale)), zero), low, high);
    const auto whole =
        hn::ConvertInRangeTo(hn::ScalableTag<int32_t>(), hn::IfThenZeroElse(hn::IsNaN(steps), steps));
    return hn::TruncateTo(hn::Rebind<To, hn::ScalableTag<float>>(), hn::BitCast(kFloatBits, whole));
  });
}

template <class From, class Real>
HWY_FLATTEN void dequantize_from(const AffineParameters<Real>& parameters, size_t first, size_t count,
                                 const void* from, void* to) {
  using D = hn::ScalableTag<Real>;
  map_all<From, float>(parameters, first, count, from, to, [](auto x, auto scale, auto zero) HWY_ATTR {
    hn::Vec<D> steps;
    if constexpr (sizeof(From) == sizeof(int32_t)) {
      steps = hn::PromoteTo(D(), x);
    } else {
      steps = hn::ConvertTo(D(), hn::PromoteTo(hn::RebindToSigned<D>(), x));
    }
    return to_precision(hn::Rebind<float, D>(), hn::Mul(hn::Sub(steps, zero), scale));
  });
}

template <class Real>
AffineLoop<Real> find_step_loop(AffineStep step) {
  using enum AffineStep;
  if (step == Divide) return take_step<Real, Divide>;
  if (step == Offset) return take_step<Real, Offset>;
  return step == RoundOffset ? take_step<Real, RoundOffset> : take_step<Real, Dequantize>;
}

template <class Real>
AffineLoop<Real> find_whole_loop(ElementType from, ElementType to) {
  using enum ElementType;
  if constexpr (std::is_same_v<Real, double>) {
    return from == Int32 && to == Float32 ? dequantize_from<int32_t, double> : nullptr;
  } else {
    if (from == Float32 && (to == Int8 || to == UInt8)) return quantize_to<uint8_t>;
    if (from == Float32 && (to == Int16 || to == UInt16)) return quantize_to<uint16_t>;
    if (to != Float32) return nullptr;
    if (from == Int8) return dequantize_from<int8_t, float>;
    if (from == UInt8) return dequantize_from<uint8_t, float>;
    if (from == Int16) return dequantize_from<int16_t, float>;
    return from == UInt16 ? dequantize_from<uint16_t, float> : nullptr;
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

template <class Real>
AffineLoop<Real> affine_step_loop(AffineStep step) {
  HWY_EXPORT_T(Table, find_step_loop<Real>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(step);
}

template <class Real>
AffineLoop<Real> whole_affine_loop(ElementType from, ElementType to) {
  HWY_EXPORT_T(Table, find_whole_loop<Real>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(from, to);
}

template AffineLoop<float> affine_step_loop(AffineStep step);
template AffineLoop<double> affine_step_loop(AffineStep step);
template AffineLoop<float> whole_affine_loop(ElementType from, ElementType to);
template AffineLoop<double> whole_affine_loop(ElementType from, ElementType to);

}  // namespace graphopt::cpu
#endif
