#include "cpu/microkernels/f32/col2im.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/col2im.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// Adds `length` products to every kStride-th pixel, in vectors of D and then in shorter ones. Masked stores
/// would be slow on AMD's processors.
template <size_t kStride, class D>
HWY_INLINE void add_run(D tag, const float* from, float factor, float* to, size_t length, const float* end) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  constexpr bool kSpreads = kStride == 2 && kWidth > 1;
  const auto factors = hn::Set(tag, factor);
  // A spread vector ends in a gap, which must lie before `end` too.
  for (; length >= kWidth && (!kSpreads || to + 2 * kWidth <= end);
       length -= kWidth, from += kWidth, to += kStride * kWidth) {
    const auto terms = hn::LoadU(tag, from);
    if constexpr (kSpreads) {
      const auto before = hn::LoadU(tag, to);
      const auto after = hn::LoadU(tag, to + kWidth);
      const auto lower = hn::MulAdd(hn::InterleaveWholeLower(tag, terms, terms), factors, before);
      const auto upper = hn::MulAdd(hn::InterleaveWholeUpper(tag, terms, terms), factors, after);
      hn::StoreU(hn::OddEven(before, lower), tag, to);
      hn::StoreU(hn::OddEven(after, upper), tag, to + kWidth);
    } else {
      hn::StoreU(hn::MulAdd(terms, factors, hn::LoadU(tag, to)), tag, to);
    }
  }
  if constexpr (kWidth > 1)
    add_run<kStride>(hn::CappedTag<float, (kWidth > 4 ? kWidth / 2 : 1)>(), from, factor, to, length, end);
}

/// For a row of a box with kAdjacentTaps.
HWY_INLINE void add_adjacent_taps(const TapBox& box, const float* from, const float* factors, float* to) {
  constexpr hn::FixedTag<float, kAdjacentTaps> kQuad;
  const auto weights = hn::LoadU(kQuad, factors);
  const auto add = [&](size_t position, auto terms) HWY_ATTR {
    float* pixels = to + position * box.stride;
    hn::StoreU(hn::MulAdd(terms, weights, hn::LoadU(kQuad, pixels)), kQuad, pixels);
  };
  const float* taps[] = {from, from + box.tap_step, from + 2 * box.tap_step, from + 3 * box.tap_step};
  size_t i = 0;
  for (; i + kAdjacentTaps <= box.length; i += kAdjacentTaps) {
    const auto tap = [&](size_t index) HWY_ATTR { return hn::LoadU(kQuad, taps[index] + i); };
    const auto add_two = [&](size_t position, auto first_taps, auto last_taps) HWY_ATTR {
      add(position, hn::ConcatLowerLower(kQuad, last_taps, first_taps));
      add(position + 1, hn::ConcatUpperUpper(kQuad, last_taps, first_taps));
    };
    add_two(i, hn::InterleaveLower(kQuad, tap(0), tap(1)), hn::InterleaveLower(kQuad, tap(2), tap(3)));
    add_two(i + 2, hn::InterleaveUpper(kQuad, tap(0), tap(1)), hn::InterleaveUpper(kQuad, tap(2), tap(3)));
  }
  for (; i < box.length; ++i)
    add(i, hn::Dup128VecFromValues(kQuad, taps[0][i], taps[1][i], taps[2][i], taps[3][i]));
}

void add_box(const TapBox& given, const float* columns, PlaneFactors factors, float* image) {
  const TapBox box = given;  // The store of a vector may alias anything.
  const auto for_each_row = [&](const auto& add) HWY_ATTR {
    for (size_t plane = 0; plane < box.planes; ++plane) {
      const float* factor = factors.data + plane * factors.step;
      const float* from = columns + box.columns.offset + plane * box.columns.plane_step;
      float* to = image + box.image.offset + plane * box.image.plane_step;
      for (size_t row = 0; row < box.rows; ++row)
        add(from + row * box.columns.row_step, factor, to + row * box.image.row_step);
    }
  };
  if (box.taps > 1) {
    for_each_row([&](const float* from, const float* factor, float* to)
                     HWY_ATTR { add_adjacent_taps(box, from, factor, to); });
  } else if (box.stride == 1) {
    for_each_row([&](const float* from, const float* factor, float* to)
                     HWY_ATTR { add_run<1>(kFloats, from, *factor, to, box.length, to + box.room); });
  } else if (box.stride == 2) {
    for_each_row([&](const float* from, const float* factor, float* to)
                     HWY_ATTR { add_run<2>(kFloats, from, *factor, to, box.length, to + box.room); });
  } else {
    for_each_row([&](const float* from, const float* factor, float* to) HWY_ATTR {
      for (size_t i = 0; i < box.length; ++i)
        add_run<1>(hn::CappedTag<float, 1>(), from + i, *factor, to + i * box.stride, 1, to + box.room);
    });
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(add_box);

void add_to_image(const TapBox& box, const float* columns, PlaneFactors factors, float* image) {
  HWY_DYNAMIC_DISPATCH(add_box)(box, columns, factors, image);
}

}  // namespace graphopt::cpu
#endif
