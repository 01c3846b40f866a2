// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_BOOLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_BOOLS_INL_H
#undef GRAPHOPT_CPU_BOOLS_INL_H
#else
#define GRAPHOPT_CPU_BOOLS_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// As many masks for lanes of T as fill a vector of Narrow, in which true is -1.
template <class Narrow, class T, class NextMask>
HWY_INLINE hn::Vec<hn::ScalableTag<Narrow>> joined_masks(const NextMask& next) {
  constexpr hn::ScalableTag<Narrow> kTag;
  if constexpr (sizeof(Narrow) == sizeof(T)) {
    return hn::VecFromMask(kTag, hn::RebindMask(kTag, next()));
  } else {
    const auto first = joined_masks<hwy::MakeWide<Narrow>, T>(next);
    const auto second = joined_masks<hwy::MakeWide<Narrow>, T>(next);
    if constexpr (sizeof(Narrow) == sizeof(int32_t)) {
      return hn::ConcatEven(kTag, hn::BitCast(kTag, second), hn::BitCast(kTag, first));
    } else {
      return hn::OrderedDemote2To(kTag, first, second);
    }
  }
}

/// Stores the masks that next() gives. `count` is a multiple of a vector's bytes.
template <class T, class NextMask>
HWY_INLINE void store_bools(const NextMask& next, void* to, size_t count) {
  constexpr hn::ScalableTag<int8_t> kTag;
  for (size_t i = 0; i < count; i += hn::MaxLanes(kTag))
    hn::StoreU(hn::Neg(joined_masks<int8_t, T>(next)), kTag, static_cast<int8_t*>(to) + i);
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
