#include "cpu/microkernels/f32/boxes.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/boxes.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/vector_group-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

// A box with a NaN has one as its area too, so what Min and Max make of it does not matter.
bool overlaps_any_box(const boxes::Box& given, const boxes::Block* blocks, size_t count, float limit) {
  constexpr hn::ScalableTag<float> kTag;
  const boxes::Box box = given;
  for (const boxes::Block* block = blocks; block != blocks + count; ++block) {
    auto is_above = hn::MaskFalse(kTag);
    for (size_t i = 0; i < boxes::kBlock; i += hn::Lanes(kTag)) {
      const auto own = [&](size_t number) HWY_ATTR { return hn::Set(kTag, box[number]); };
      const auto other = [&](size_t number) HWY_ATTR { return hn::LoadU(kTag, (*block)[number].data() + i); };
      const auto side = [&](size_t axis) HWY_ATTR {
        return hn::Max(hn::Sub(hn::Min(own(axis + 2), other(axis + 2)), hn::Max(own(axis), other(axis))),
                       hn::Zero(kTag));
      };
      const auto shared = unfused_product(side(0), side(1));
      const auto overlap = hn::Div(shared, hn::Sub(hn::Add(own(4), other(4)), shared));
      is_above = hn::Or(is_above, hn::Gt(overlap, hn::Set(kTag, limit)));
    }
    if (!hn::AllFalse(kTag, is_above)) return true;
  }
  return false;
}

size_t find_scores_above(const float* scores, uint32_t count, float limit, uint32_t* indices) {
  constexpr hn::ScalableTag<float> kTag;
  constexpr hn::ScalableTag<uint32_t> kIndices;
  size_t found = 0;
  size_t i = 0;
  for (; i + hn::Lanes(kTag) <= count; i += hn::Lanes(kTag)) {
    const auto is_above = hn::RebindMask(kIndices, hn::Gt(hn::LoadU(kTag, scores + i), hn::Set(kTag, limit)));
    if (hn::AllFalse(kIndices, is_above)) continue;
    const auto own = hn::Add(hn::Iota(kIndices, 0), hn::Set(kIndices, static_cast<uint32_t>(i)));
    found += hn::CompressStore(own, is_above, kIndices, indices + found);
  }
  for (; i < count; ++i) {
    if (scores[i] > limit) indices[found++] = static_cast<uint32_t>(i);
  }
  return found;
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(overlaps_any_box);
HWY_EXPORT(find_scores_above);

bool boxes::overlaps_any(const Box& box, const Block* blocks, size_t count, float limit) {
  return HWY_DYNAMIC_DISPATCH(overlaps_any_box)(box, blocks, count, limit);
}

size_t boxes::find_above(const float* scores, uint32_t count, float limit, uint32_t* indices) {
  return HWY_DYNAMIC_DISPATCH(find_scores_above)(scores, count, limit, indices);
}

}  // namespace graphopt::cpu
#endif
