#include "cpu/microkernels/reduction/scan.h"

#include <algorithm>
#include <cstddef>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/reduction/scan.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/reduction/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// An exclusive scan is an inclusive one of all but the last element, written one place later.
template <class T, class Total, Monoid kMonoid>
class Scanner {
 public:
  static void run(const void* elements, RowSpan rows, ScanOrder order, const void* starts, void* results) {
    const auto* x = static_cast<const T*>(elements);
    const auto* carries = static_cast<const Total*>(starts);
    auto* y = static_cast<T*>(results);
    if (rows.step != 1) return across(x, rows, order, carries, y);

    const size_t skipped = order.exclusive ? 1 : 0;
    for (size_t row = 0; row < rows.count; ++row, x += rows.length, y += rows.length) {
      const Total carry = carries != nullptr ? carries[row] : M::kNeutral;
      if (order.exclusive) y[order.reverse ? rows.length - 1 : 0] = static_cast<T>(carry);
      if (order.reverse) {
        along<true>(x + skipped, rows.length - skipped, carry, y);
      } else {
        along<false>(x, rows.length - skipped, carry, y + skipped);
      }
    }
  }

 private:
  using V = VectorsOf<Total>;
  using M = MonoidOf<Total, kMonoid>;
  using Vec = typename V::Vec;
  static constexpr size_t kWidth = V::kWidth;

  template <size_t kDistance = 1>
  static HWY_INLINE Vec scan_lanes(Vec value) {
    if constexpr (kDistance == kWidth) {
      return value;
    } else {
      const Vec earlier = hn::IfThenElse(hn::FirstN(V::kTag, kDistance), V::all(M::kNeutral),
                                         hn::SlideUpLanes(V::kTag, value, kDistance));
      return scan_lanes<2 * kDistance>(M::combine(earlier, value));
    }
  }

  template <bool kReverse>
  static HWY_INLINE void along(const T* x, size_t length, Total total, T* y) {
    size_t done = 0;
    // Only a wider total has the digits to spare for another order.
    if constexpr (!std::is_same_v<T, Total>) {
      const auto oriented = [](Vec value) HWY_ATTR { return kReverse ? hn::Reverse(V::kTag, value) : value; };
      Vec carry = V::all(total);
      for (; done + kWidth <= length; done += kWidth) {
        const size_t i = kReverse ? length - done - kWidth : done;
        const Vec own = scan_lanes(oriented(V::read(x + i)));
        V::write(oriented(M::combine(carry, own)), y + i);
        carry = M::combine(carry, hn::BroadcastLane<kWidth - 1>(own));
      }
      total = hn::GetLane(carry);
    }
    for (; done < length; ++done) {
      const size_t i = kReverse ? length - 1 - done : done;
      total = M::combine_scalars(total, x[i]);
      y[i] = static_cast<T>(total);
    }
  }

  /// Scans `kCount` elements of each interleaved row, which lie `step` apart.
  template <ptrdiff_t kCount>
  static HWY_INLINE void advance(const T* x, size_t rows, ptrdiff_t step, Total* totals, T* y) {
    size_t row = 0;
    for (; row + kWidth <= rows; row += kWidth) {
      Vec total = V::read(totals + row);
      for (ptrdiff_t k = 0; k < kCount; ++k) {
        total = M::combine(total, V::read(x + row + k * step));
        V::write(total, y + row + k * step);
      }
      V::write(total, totals + row);
    }
    // Partial vectors are slow to store.
    for (; row < rows; ++row) {
      Total total = totals[row];
      for (ptrdiff_t k = 0; k < kCount; ++k) {
        total = M::combine_scalars(total, *(x + row + k * step));
        *(y + row + k * step) = static_cast<T>(total);
      }
      totals[row] = total;
    }
  }

  static void across(const T* x, RowSpan rows, ScanOrder order, const Total* carries, T* y) {
    constexpr ptrdiff_t kStreams = 4;
    HWY_ALIGN Total totals[kTileRows];
    for (size_t row = 0; row < rows.count; ++row)
      totals[row] = carries != nullptr ? carries[row] : M::kNeutral;
    const size_t first = order.reverse ? (rows.length - 1) * rows.step : 0;
    const ptrdiff_t step = static_cast<ptrdiff_t>(rows.step) * (order.reverse ? -1 : 1);
    const ptrdiff_t skipped = order.exclusive ? 1 : 0;
    const ptrdiff_t length = static_cast<ptrdiff_t>(rows.length) - skipped;
    x += first;
    y += first;
    if (order.exclusive) std::copy_n(totals, rows.count, y);
    ptrdiff_t done = 0;
    for (; done + kStreams <= length; done += kStreams)
      advance<kStreams>(x + done * step, rows.count, step, totals, y + (done + skipped) * step);
    for (; done < length; ++done)
      advance<1>(x + done * step, rows.count, step, totals, y + (done + skipped) * step);
  }
};

template <Monoid kMonoid>
ScanRows scan_of(ElementType element) {
  if (element == ElementType::Float32) return Scanner<float, double, kMonoid>::run;
  if (element == ElementType::Float64) return Scanner<double, double, kMonoid>::run;
  if (element == ElementType::Int32) return Scanner<int32_t, int32_t, kMonoid>::run;
  return element == ElementType::Int64 ? Scanner<int64_t, int64_t, kMonoid>::run : nullptr;
}

ScanRows find_scan(Monoid monoid, ElementType element) {
  return monoid == Monoid::Sum ? scan_of<Monoid::Sum>(element) : scan_of<Monoid::Product>(element);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(find_scan);

ScanRows scan_microkernel(Monoid monoid, ElementType element) {
  return HWY_DYNAMIC_DISPATCH(find_scan)(monoid, element);
}

}  // namespace graphopt::cpu
#endif
