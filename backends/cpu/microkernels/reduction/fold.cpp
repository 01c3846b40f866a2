#include "cpu/microkernels/reduction/fold.h"

#include <algorithm>
#include <cmath>

#include "base/rounding.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/reduction/fold.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/reduction/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using Term = Fold::Term;

template <class T, class Total, Monoid kMonoid, Term kTerm = Term::Element>
class Folder {
 public:
  static void run(const void* elements, RowSpan rows, const float* centres, void* results) {
    const auto* x = static_cast<const T*>(elements);
    auto* totals = static_cast<Total*>(results);
    if (rows.step != 1) return across(x, rows, centres, totals);
    if (rows.length <= kLongestTransposed) return transposed(x, rows, centres, totals);
    for (size_t row = 0; row < rows.count; ++row, x += rows.length) {
      Vec centre = V::all(0);
      if constexpr (kTerm != Term::Element) centre = V::all(centres[row]);
      totals[row] = M::combine_lanes(along(x, rows.length, centre));
      if constexpr (kMonoid == Monoid::Product && std::is_floating_point_v<T>) {
        // A lane may overflow where the row does not.
        if (!std::isfinite(totals[row])) totals[row] = in_order(x, rows.length);
      }
    }
  }

 private:
  using V = VectorsOf<Total>;
  using M = MonoidOf<Total, kMonoid>;
  using Vec = typename V::Vec;
  static constexpr size_t kWidth = V::kWidth;
  static constexpr size_t kLongestTransposed = 4;
  static constexpr size_t kStride = 4 * kWidth;  // Four totals, so that none waits for another.

  static HWY_INLINE Vec term(const T* x, size_t count, [[maybe_unused]] Vec centre) {
    const Vec value = V::read(x, count);
    if constexpr (kTerm == Term::Element) {
      return value;
    } else if constexpr (kTerm == Term::Exp) {
      return exp(hn::Sub(value, centre));
    } else {
      const Vec difference = hn::Sub(value, centre);
      return kTerm == Term::Abs ? hn::Abs(difference) : hn::Mul(difference, difference);
    }
  }

  static Total in_order(const T* x, size_t length) {
    Total total = M::kNeutral;
    for (size_t i = 0; i < length; ++i) total = M::combine_scalars(total, x[i]);
    return total;
  }

  static HWY_NOINLINE Vec in_halves(const T* x, size_t length, Vec centre) {
    if (length <= kShortRun * kStride) return short_run(x, length, centre);
    const size_t half = round_up(length / 2, kStride);
    const Vec first = in_halves(x, half, centre);
    return M::combine(first, in_halves(x + half, length - half, centre));
  }

  static HWY_INLINE Vec along(const T* x, size_t length, Vec centre) {
    return length < kStride ? one_by_one(V::all(M::kNeutral), x, length, centre)
                            : in_halves(x, length, centre);
  }

  static HWY_INLINE Vec one_by_one(Vec total, const T* x, size_t length, Vec centre) {
    V::for_each(length, [&](size_t i, size_t count) HWY_ATTR {
      total = M::combine(total, V::padded(term(x + i, count, centre), count, M::kNeutral));
    });
    return total;
  }

  static HWY_INLINE Vec short_run(const T* x, size_t length, Vec centre) {
    Vec a = V::all(M::kNeutral);
    Vec b = a;
    Vec c = a;
    Vec d = a;
    for (; length >= kStride; length -= kStride, x += kStride) {
      a = M::combine(a, term(x, kWidth, centre));
      b = M::combine(b, term(x + kWidth, kWidth, centre));
      c = M::combine(c, term(x + 2 * kWidth, kWidth, centre));
      d = M::combine(d, term(x + 3 * kWidth, kWidth, centre));
    }
    return one_by_one(M::combine(M::combine(a, b), M::combine(c, d)), x, length, centre);
  }

  /// A copy costs less than to combine the lanes for each of these short rows.
  static HWY_NOINLINE void transposed(const T* x, RowSpan rows, const float* centres, Total* totals) {
    T columns[kLongestTransposed * kTileRows];
    for (size_t k = 0; k < rows.length; ++k) {
      for (size_t row = 0; row < rows.count; ++row) columns[k * rows.count + row] = x[row * rows.length + k];
    }
    across(columns, {rows.count, rows.length, rows.count}, centres, totals);
  }

  static HWY_NOINLINE void across(const T* x, RowSpan rows, const float* centres, Total* totals) {
    if (rows.length <= kShortRun) return short_run_across(x, rows, centres, totals);
    const size_t part = std::max(kShortRun, rows.length / kShortRun);
    across(x, {rows.count, part, rows.step}, centres, totals);
    HWY_ALIGN Total more[kTileRows];
    for (size_t done = part; done < rows.length; done += part) {
      across(x + done * rows.step, {rows.count, std::min(part, rows.length - done), rows.step}, centres,
             more);
      for (size_t i = 0; i < rows.count; i += kWidth)
        V::write(M::combine(V::read(totals + i), V::read(more + i)), totals + i);
    }
  }

  /// It follows only a few streams at a time, as more would defeat the prefetcher.
  static HWY_INLINE void short_run_across(const T* x, RowSpan rows, const float* centres, Total* totals) {
    constexpr size_t kStreams = 4;
    const auto add = [=](size_t first, size_t length) HWY_ATTR {
      V::for_each(rows.count, [=](size_t i, size_t count) HWY_ATTR {
        Vec centre = V::all(0);
        if constexpr (kTerm != Term::Element) centre = V::read(centres + i, count);
        Vec total = first == 0 ? V::all(M::kNeutral) : V::read(totals + i);
        for (size_t k = 0; k < length; ++k)
          total = M::combine(total, term(x + (first + k) * rows.step + i, count, centre));
        V::write(total, totals + i);
      });
    };
    size_t done = 0;
    if (rows.count > kStride) {
      for (; done + kStreams <= rows.length; done += kStreams) add(done, kStreams);
    }
    if (done < rows.length) add(done, rows.length - done);
  }
};

template <Monoid kMonoid>
FoldRows in_own_type(ElementType type) {
  if constexpr (kMonoid == Monoid::Min || kMonoid == Monoid::Max) {
    if (type == ElementType::Int8) return Folder<int8_t, int8_t, kMonoid>::run;
    if (type == ElementType::UInt8) return Folder<uint8_t, uint8_t, kMonoid>::run;
  }
  if constexpr (kMonoid != Monoid::Product) {
    if (type == ElementType::Float32) return Folder<float, float, kMonoid>::run;
  }
  if (type == ElementType::Float64) return Folder<double, double, kMonoid>::run;
  if (type == ElementType::Int32) return Folder<int32_t, int32_t, kMonoid>::run;
  return type == ElementType::Int64 ? Folder<int64_t, int64_t, kMonoid>::run : nullptr;
}

FoldRows find_fold(const Fold& fold) {
  using enum Monoid;
  const bool is_float = fold.element == ElementType::Float32;
  if (fold.term != Term::Element) {
    if (!is_float || fold.total != fold.element || fold.monoid != Sum) return nullptr;
    if (fold.term == Term::Abs) return Folder<float, float, Sum, Term::Abs>::run;
    if (fold.term == Term::Square) return Folder<float, float, Sum, Term::Square>::run;
    return Folder<float, float, Sum, Term::Exp>::run;
  }
  if (fold.total != fold.element) {
    if (is_float && fold.monoid == Sum) return Folder<float, double, Sum>::run;
    if (is_float && fold.monoid == Product) return Folder<float, double, Product>::run;
    return fold.element == ElementType::Int32 && fold.monoid == Sum ? Folder<int32_t, int64_t, Sum>::run
                                                                    : nullptr;
  }
  if (fold.monoid == Sum) return in_own_type<Sum>(fold.element);
  if (fold.monoid == Product) return in_own_type<Product>(fold.element);
  return fold.monoid == Min ? in_own_type<Min>(fold.element) : in_own_type<Max>(fold.element);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(find_fold);

FoldRows fold_microkernel(const Fold& fold) { return HWY_DYNAMIC_DISPATCH(find_fold)(fold); }

}  // namespace graphopt::cpu
#endif
