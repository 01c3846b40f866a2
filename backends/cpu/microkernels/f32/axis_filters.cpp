#include "cpu/microkernels/f32/axis_filters.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/axis_filters.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/vector_group-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using filters::Lines;

template <class Group, class T>
HWY_FLATTEN HWY_NOINLINE void blend_in_groups(const Lines lines, const filters::TapTable<T> table) {
  constexpr typename Group::D kTag;
  for (size_t row = 0; row < lines.rows; ++row) {
    const T* x = reinterpret_cast<const T*>(lines.x) + row * lines.x_step;
    T* y = reinterpret_cast<T*>(lines.y) + row * lines.y_step;
    for (size_t position = 0; position < lines.positions; ++position, y += lines.inner) {
      const filters::Tap<T>* taps = table.taps + position * table.room;
      const size_t count = table.counts[position];
      Group::cover(lines.inner, [&](size_t offset) HWY_ATTR {
        hn::Vec<typename Group::D> sums[Group::kCount];
        Group::each([&](size_t i) HWY_ATTR { sums[i] = hn::Zero(kTag); });
        const auto add = [&](const filters::Tap<T>& tap) HWY_ATTR {
          const T* from = x + (tap.source - lines.origin) * lines.inner + offset;
          const auto weight = hn::Set(kTag, tap.weight);
          Group::each([&](size_t i) HWY_ATTR {
            const auto value = hn::LoadU(kTag, from + i * Group::kStep);
            sums[i] = std::is_same_v<T, float> ? hn::MulAdd(value, weight, sums[i])
                                               : hn::Add(unfused_product(value, weight), sums[i]);
          });
        };
        if (count == 2) {
          add(taps[0]);
          add(taps[1]);
        } else {
          for (size_t tap = 0; tap < count; ++tap) add(taps[tap]);
        }
        Group::each([&](size_t i) HWY_ATTR { hn::StoreU(sums[i], kTag, y + offset + i * Group::kStep); });
      });
    }
  }
}

template <class T>
void blend_lines(const Lines& lines, const filters::TapTable<T>& table) {
  with_vector_group<T>(lines.inner,
                       [&](auto group) HWY_ATTR { blend_in_groups<decltype(group)>(lines, table); });
}

/// Calls pick(x, store) for each row, but only once for two equal ones.
template <class Pick>
HWY_INLINE void for_each_picked_row(std::span<const float* const> rows, size_t length, float* y,
                                    const Pick& pick) {
  for (size_t row = 0, copies = 0; row < rows.size(); row += copies, y += copies * length) {
    copies = row + 1 < rows.size() && rows[row + 1] == rows[row] ? 2 : 1;
    pick(rows[row], [first = y, second = y + (copies - 1) * length](auto picked, size_t offset) HWY_ATTR {
      hn::StoreU(picked, hn::DFromV<decltype(picked)>(), first + offset);
      hn::StoreU(picked, hn::DFromV<decltype(picked)>(), second + offset);
    });
  }
}

/// A vector of results is a shuffle of one of the input wherever its sources lie so close, as when enlarging.
template <class D>
HWY_FLATTEN void pick_in_vectors(D d, std::span<const float* const> rows, std::span<const int32_t> sources,
                                 float* y) {
  constexpr hn::RebindToSigned<D> kIndices;
  constexpr auto kCount = static_cast<int32_t>(hn::MaxLanes(D()));
  const int32_t last_start = sources.back() + 1 - kCount;
  for_each_picked_row(rows, sources.size(), y, [&](const float* x, auto store) HWY_ATTR {
    VectorGroup<D, 1>::cover(sources.size(), [&](size_t offset) HWY_ATTR {
      const int32_t first = std::min(sources[offset], last_start);
      const auto indices = hn::LoadU(kIndices, &sources[offset]);
      if (first < 0 || sources[offset + kCount - 1] >= first + kCount)
        return store(hn::GatherIndex(d, x, indices), offset);
      const auto within = hn::IndicesFromVec(d, hn::Sub(indices, hn::Set(kIndices, first)));
      store(hn::TableLookupLanes(hn::LoadU(d, x + first), within), offset);
    });
  });
}

HWY_FLATTEN void pick_each_twice(std::span<const float* const> rows, size_t length, float* y) {
  using D = hn::ScalableTag<float>;
  for_each_picked_row(rows, 2 * length, y, [&](const float* x, auto store) HWY_ATTR {
    VectorGroup<D, 1>::cover(length, [&](size_t offset) HWY_ATTR {
      const auto once = hn::LoadU(D(), x + offset);
      store(hn::InterleaveWholeLower(D(), once, once), 2 * offset);
      store(hn::InterleaveWholeUpper(D(), once, once), 2 * offset + hn::MaxLanes(D()));
    });
  });
}

void pick_lines(std::span<const float* const> rows, std::span<const int32_t> sources, float* y) {
  constexpr hn::ScalableTag<float> kTag;
  if (sources.size() < hn::Lanes(kTag)) return pick_in_vectors(hn::CappedTag<float, 1>(), rows, sources, y);
  int32_t differences = sources.size() % 2 == 0 && sources.size() >= 2 * hn::Lanes(kTag) ? 0 : 1;
  for (size_t i = 0; i < sources.size(); ++i) differences |= sources[i] ^ static_cast<int32_t>(i / 2);
  differences == 0 ? pick_each_twice(rows, sources.size() / 2, y) : pick_in_vectors(kTag, rows, sources, y);
}

/// Reduces `taps` runs, which are `step` apart, into a group whose vectors begin `spacing` apart in them.
template <class Group, bool kTakesMaximum, class T, class V>
HWY_INLINE void reduce_runs(const T* x, size_t taps, size_t step, size_t spacing,
                            V (&results)[Group::kCount]) {
  constexpr typename Group::D kTag;
  Group::each([&](size_t i) HWY_ATTR {
    results[i] = taps > 0 ? hn::LoadU(kTag, x + i * spacing)
                          : hn::Set(kTag, kTakesMaximum ? -std::numeric_limits<T>::infinity() : T{0});
  });
  for (size_t tap = 1; tap < taps; ++tap) {
    Group::each([&](size_t i) HWY_ATTR {
      const auto value = hn::LoadU(kTag, x + tap * step + i * spacing);
      results[i] = kTakesMaximum ? greater_or_nan(results[i], value) : hn::Add(results[i], value);
    });
  }
}

/// Each position's results are `length` elements, which may be those of its neighbours too.
template <class Group, bool kTakesMaximum, class T>
HWY_FLATTEN HWY_NOINLINE void slide_in_groups(const Lines lines, const filters::Window window,
                                              size_t length) {
  const Slide& slide = window.slide;
  const auto taps_before = [&](int64_t distance) HWY_ATTR {
    const auto ahead = static_cast<size_t>(std::max<int64_t>(distance, 0));
    return std::min(slide.dilation == 1 ? ahead : hwy::DivCeil(ahead, slide.dilation), slide.kernel);
  };
  // Few rows at a time share the clipping of a window, and stay in cache.
  constexpr size_t kRowsTogether = 8;
  for (size_t top = 0; top < lines.rows; top += kRowsTogether) {
    for (size_t position = 0; position < lines.positions; ++position) {
      const int64_t start = slide.start(lines.first + position);
      const size_t skipped = taps_before(-start);
      const size_t taps = taps_before(static_cast<int64_t>(window.input) - start) - skipped;
      const size_t source = taps > 0 ? start + skipped * slide.dilation - lines.origin : 0;
      const auto reduce_rows = [&](size_t count) HWY_ATTR {
        for (size_t row = top; row < std::min(top + kRowsTogether, lines.rows); ++row) {
          const T* x = reinterpret_cast<const T*>(lines.x) + row * lines.x_step + source * lines.inner;
          T* y = reinterpret_cast<T*>(lines.y) + row * lines.y_step + position * lines.inner;
          Group::cover(length, [&](size_t offset) HWY_ATTR {
            hn::Vec<typename Group::D> results[Group::kCount];
            reduce_runs<Group, kTakesMaximum>(x + offset, count, slide.dilation * lines.inner, Group::kStep,
                                              results);
            Group::each([&](size_t i) HWY_ATTR {
              hn::StoreU(results[i], typename Group::D(), y + offset + i * Group::kStep);
            });
          });
        }
      };
      taps == 3 ? reduce_rows(3) : reduce_rows(taps);  // The usual window is unrolled.
    }
  }
}

/// Inside the input with a stride of 2. It reduces every window, and keeps every other.
template <bool kTakesMaximum, class T>
HWY_FLATTEN HWY_NOINLINE void slide_by_two(const Lines lines, const Slide slide) {
  using Pair = VectorGroup<hn::ScalableTag<T>, 2>;
  constexpr typename Pair::D kTag;
  for (size_t row = 0; row < lines.rows; ++row) {
    const T* x =
        reinterpret_cast<const T*>(lines.x) + row * lines.x_step + (slide.start(lines.first) - lines.origin);
    T* y = reinterpret_cast<T*>(lines.y) + row * lines.y_step;
    VectorGroup<typename Pair::D, 1>::cover(lines.positions, [&](size_t offset) HWY_ATTR {
      hn::Vec<typename Pair::D> results[2];
      // The second vector begins one element early, so as to end with the last window.
      reduce_runs<Pair, kTakesMaximum>(x + 2 * offset, slide.kernel, slide.dilation, Pair::kStep - 1,
                                       results);
      hn::StoreU(hn::ConcatEven(kTag, hn::DupOdd(results[1]), results[0]), kTag, y + offset);
    });
  }
}

template <bool kTakesMaximum, class T>
void slide_over_lines(const Lines& lines, const filters::Window& window) {
  const auto part = [&](size_t begin, size_t end) HWY_ATTR {
    Lines own = lines;
    own.y += (begin - lines.first) * lines.inner * sizeof(T);
    own.first = begin;
    own.positions = end - begin;
    return own;
  };
  const auto slide = [&](const Lines& own, size_t length) HWY_ATTR {
    if (own.positions == 0) return;
    with_vector_group<T>(length, [&](auto group) HWY_ATTR {
      slide_in_groups<decltype(group), kTakesMaximum, T>(own, window, length);
    });
  };
  const size_t end = lines.first + lines.positions;
  const size_t first_inside = std::clamp(window.first_inside, lines.first, end);
  const size_t end_inside = std::clamp(window.end_inside, first_inside, end);
  const size_t inside = (end_inside - first_inside) * lines.inner;
  if (!filters::slides_in_vectors(window.slide, lines.inner) || inside < hn::Lanes(hn::ScalableTag<T>()))
    return slide(lines, lines.inner);
  slide(part(lines.first, first_inside), lines.inner);
  window.slide.stride == 1 ? slide(part(first_inside, first_inside + 1), inside)
                           : slide_by_two<kTakesMaximum, T>(part(first_inside, end_inside), window.slide);
  slide(part(end_inside, end), lines.inner);
}

template <class T>
void slide_lines(const Lines& lines, const filters::Window& window) {
  window.takes_maximum ? slide_over_lines<true, T>(lines, window) : slide_over_lines<false, T>(lines, window);
}

/// Calls body(tag, offset) for whole vectors, and then for single elements.
template <class T, class Body>
HWY_INLINE void for_each_whole_vector(size_t count, const Body& body) {
  constexpr hn::ScalableTag<T> kTag;
  size_t i = 0;
  for (; i + hn::Lanes(kTag) <= count; i += hn::Lanes(kTag)) body(kTag, i);
  for (; i < count; ++i) body(hn::CappedTag<T, 1>(), i);
}

template <class T>
void divide_elements(T* x, const T* divisors, size_t count) {
  for_each_whole_vector<T>(count, [=](auto d, size_t i) HWY_ATTR {
    hn::StoreU(hn::Div(hn::LoadU(d, x + i), hn::LoadU(d, divisors + i)), d, x + i);
  });
}

template <class T>
void widen_from(const T* from, size_t count, double* to) {
  for_each_whole_vector<double>(count, [=](auto d, size_t i) HWY_ATTR {
    const auto stored = hn::LoadU(hn::Rebind<T, decltype(d)>(), from + i);
    if constexpr (std::is_integral_v<T>) {
      hn::StoreU(hn::PromoteTo(d, hn::PromoteTo(hn::Rebind<int32_t, decltype(d)>(), stored)), d, to + i);
    } else {
      hn::StoreU(hn::PromoteTo(d, stored), d, to + i);
    }
  });
}

template <class T>
void narrow_to(const double* from, size_t count, T* to) {
  for_each_whole_vector<double>(count, [=](auto d, size_t i) HWY_ATTR {
    constexpr hn::Rebind<T, decltype(d)> kStored;
    const auto wide = hn::LoadU(d, from + i);
    if constexpr (std::is_integral_v<T>) {
      const auto bounded = hn::Clamp(wide, hn::Set(d, hwy::LimitsMin<T>()), hn::Set(d, hwy::LimitsMax<T>()));
      hn::StoreU(
          hn::DemoteTo(kStored, hn::DemoteInRangeTo(hn::Rebind<int32_t, decltype(d)>(), hn::Round(bounded))),
          kStored, to + i);
    } else {
      hn::StoreU(hn::DemoteTo(kStored, wide), kStored, to + i);
    }
  });
}

void widen_elements(ElementType type, const std::byte* from, size_t count, double* to) {
  if (type == ElementType::Float32) return widen_from(reinterpret_cast<const float*>(from), count, to);
  if (type == ElementType::Int8) return widen_from(reinterpret_cast<const int8_t*>(from), count, to);
  widen_from(reinterpret_cast<const uint8_t*>(from), count, to);
}

void narrow_elements(ElementType type, const double* from, size_t count, std::byte* to) {
  if (type == ElementType::Float32) return narrow_to(from, count, reinterpret_cast<float*>(to));
  if (type == ElementType::Int8) return narrow_to(from, count, reinterpret_cast<int8_t*>(to));
  narrow_to(from, count, reinterpret_cast<uint8_t*>(to));
}

void raise_elements(double* x, size_t count, int64_t exponent) {
  for_each_whole_vector<double>(count, [=](auto d, size_t i) HWY_ATTR {
    auto square = hn::Abs(hn::LoadU(d, x + i));
    auto power = square;
    for (int64_t rest = exponent - 1; rest > 0; rest /= 2, square = hn::Mul(square, square)) {
      if (rest % 2 != 0) power = hn::Mul(power, square);
    }
    hn::StoreU(power, d, x + i);
  });
}

void root_elements(double* x, size_t count) {
  for_each_whole_vector<double>(
      count, [=](auto d, size_t i) HWY_ATTR { hn::StoreU(hn::Sqrt(hn::LoadU(d, x + i)), d, x + i); });
}

void key_elements(const float* x, size_t first, size_t count, double* keys) {
  for_each_whole_vector<double>(count, [=](auto d, size_t i) HWY_ATTR {
    constexpr hn::Rebind<float, decltype(d)> kFloat;
    constexpr hn::Rebind<int32_t, decltype(d)> kSigned;
    constexpr hn::Rebind<uint32_t, decltype(d)> kUnsigned;
    constexpr hn::Rebind<uint64_t, decltype(d)> kKey;
    // Adding zero makes -0 equal to it.
    const auto value = hn::Add(hn::LoadU(kFloat, x + first + i), hn::Zero(kFloat));
    const auto bits = hn::BitCast(kSigned, value);
    const auto rank = hn::Or(hn::Xor(bits, hn::Or(hn::BroadcastSignBit(bits), hn::SignBit(kSigned))),
                             hn::VecFromMask(kSigned, hn::RebindMask(kSigned, hn::IsNaN(value))));
    const auto complement = hn::Sub(hn::Set(kKey, filters::kKeyIndexMask - first - i), hn::Iota(kKey, 0));
    const auto key = hn::Or(
        hn::ShiftLeft<filters::kKeyIndexBits>(hn::PromoteTo(kKey, hn::BitCast(kUnsigned, rank))), complement);
    hn::StoreU(hn::BitCast(d, key), d, keys + i);
  });
}

template <class T>
filters::Microkernels<T> filters_in() {
  return {blend_lines<T>, slide_lines<T>, divide_elements<T>};
}

filters::Microkernels<float> filters_in_float() { return filters_in<float>(); }
filters::Microkernels<double> filters_in_double() { return filters_in<double>(); }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(filters_in_float);
HWY_EXPORT(filters_in_double);
HWY_EXPORT(pick_lines);
HWY_EXPORT(widen_elements);
HWY_EXPORT(narrow_elements);
HWY_EXPORT(raise_elements);
HWY_EXPORT(root_elements);
HWY_EXPORT(key_elements);

template <>
filters::Microkernels<float> filters::microkernels<float>() {
  return HWY_DYNAMIC_DISPATCH(filters_in_float)();
}

template <>
filters::Microkernels<double> filters::microkernels<double>() {
  return HWY_DYNAMIC_DISPATCH(filters_in_double)();
}

void filters::pick(std::span<const float* const> rows, std::span<const int32_t> sources, float* y) {
  HWY_DYNAMIC_DISPATCH(pick_lines)(rows, sources, y);
}

void filters::widen(ElementType type, const std::byte* from, size_t count, double* to) {
  HWY_DYNAMIC_DISPATCH(widen_elements)(type, from, count, to);
}

void filters::narrow(ElementType type, const double* from, size_t count, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(narrow_elements)(type, from, count, to);
}

void filters::raise_magnitudes(double* x, size_t count, int64_t exponent) {
  HWY_DYNAMIC_DISPATCH(raise_elements)(x, count, exponent);
}

void filters::take_square_roots(double* x, size_t count) { HWY_DYNAMIC_DISPATCH(root_elements)(x, count); }

void filters::make_keys(const float* x, size_t first, size_t count, double* keys) {
  HWY_DYNAMIC_DISPATCH(key_elements)(x, first, count, keys);
}

}  // namespace graphopt::cpu
#endif
