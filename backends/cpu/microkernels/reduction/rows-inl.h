// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_REDUCTION_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_REDUCTION_ROWS_INL_H
#undef GRAPHOPT_CPU_REDUCTION_ROWS_INL_H
#else
#define GRAPHOPT_CPU_REDUCTION_ROWS_INL_H
#endif

#include <hwy/highway.h>

#include <limits>
#include <type_traits>

#include "cpu/microkernels/reduction/rows.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// So many terms may be added one by one. Longer sums are trees of such runs, to keep their precision.
inline constexpr size_t kShortRun = 64;

/// Whole and partial vectors of `T`, which memory may hold in a narrower type.
template <class T>
struct VectorsOf {
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr size_t kWidth = hn::MaxLanes(kTag);
  using Vec = hn::Vec<hn::ScalableTag<T>>;

  static HWY_INLINE Vec all(T value) { return hn::Set(kTag, value); }

  /// The lanes from `count` on are zero.
  template <class Stored>
  static HWY_INLINE Vec read(const Stored* from, size_t count = kWidth) {
    const hn::Rebind<Stored, hn::ScalableTag<T>> stored;
    const auto value = count == kWidth ? hn::LoadU(stored, from) : hn::LoadN(stored, from, count);
    if constexpr (std::is_same_v<Stored, T>) {
      return value;
    } else {
      return hn::PromoteTo(kTag, value);
    }
  }

  template <class Stored>
  static HWY_INLINE void write(Vec value, Stored* to, size_t count = kWidth) {
    const hn::Rebind<Stored, hn::ScalableTag<T>> stored;
    hn::Vec<decltype(stored)> narrow;
    if constexpr (std::is_same_v<Stored, T>) {
      narrow = value;
    } else {
      narrow = hn::DemoteTo(stored, value);
    }
    if (count == kWidth) return hn::StoreU(narrow, stored, to);
    hn::StoreN(narrow, stored, to, count);
  }

  /// With `rest` in the lanes from `count` on.
  static HWY_INLINE Vec padded(Vec value, size_t count, T rest) {
    return count == kWidth ? value : hn::IfThenElse(hn::FirstN(kTag, count), value, all(rest));
  }

  /// Calls body(offset, count) for each whole vector in `length`, and then for the rest.
  template <class Body>
  static HWY_INLINE void for_each(size_t length, const Body& body) {
    size_t offset = 0;
    for (; offset + kWidth <= length; offset += kWidth) body(offset, kWidth);
    if (offset < length) body(offset, length - offset);
  }
};

template <class T, Monoid kMonoid>
struct MonoidOf {
  using V = VectorsOf<T>;
  using Vec = typename V::Vec;
  using Limits = std::numeric_limits<T>;

  static constexpr T kNeutral =
      kMonoid == Monoid::Sum       ? T{0}
      : kMonoid == Monoid::Product ? T{1}
      : kMonoid == Monoid::Min ? (Limits::has_infinity ? Limits::infinity() : Limits::max())
                               : (Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::min());

  static HWY_INLINE Vec combine(Vec a, Vec b) {
    if constexpr (kMonoid == Monoid::Sum) {
      return hn::Add(a, b);
    } else if constexpr (kMonoid == Monoid::Product) {
      return hn::Mul(a, b);
    } else {
      const Vec extreme = kMonoid == Monoid::Min ? hn::Min(a, b) : hn::Max(a, b);
      if constexpr (std::is_floating_point_v<T>) {
        // All ones are a NaN.
        return hn::Or(extreme, hn::VecFromMask(V::kTag, hn::IsEitherNaN(a, b)));
      } else {
        return extreme;
      }
    }
  }

  /// For a sum or a product.
  static HWY_INLINE T combine_scalars(T a, T b) {
    using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, uint64_t>;
    const auto first = static_cast<Wrapping>(a);
    const auto second = static_cast<Wrapping>(b);
    return static_cast<T>(kMonoid == Monoid::Sum ? first + second : first * second);
  }

  static HWY_INLINE T combine_lanes(Vec value) {
    if constexpr (kMonoid == Monoid::Sum) {
      return hn::ReduceSum(V::kTag, value);
    } else if constexpr (kMonoid == Monoid::Product) {
      T lanes[V::kWidth];
      V::write(value, lanes);
      T product = 1;
      for (const T lane : lanes) product = combine_scalars(product, lane);
      return product;
    } else {
      if constexpr (std::is_floating_point_v<T>) {
        if (!hn::AllFalse(V::kTag, hn::IsNaN(value))) return Limits::quiet_NaN();
      }
      return kMonoid == Monoid::Min ? hn::ReduceMin(V::kTag, value) : hn::ReduceMax(V::kTag, value);
    }
  }
};

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
