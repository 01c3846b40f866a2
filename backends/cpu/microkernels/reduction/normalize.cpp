#include "cpu/microkernels/reduction/normalize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/reduction/normalize.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/reduction/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// Of a row's differences from a pivot.
template <class T>
struct Moments {
  T pivot;
  T mean;
  T mean_square;

  /// A row that lies far from its pivot loses its variance to cancellation, and must be measured again.
  bool is_off_centre() const { return 2 * mean * mean >= mean_square; }
};

/// Adds terms and their squares, to two totals in turn so that neither waits for the other.
template <class T>
struct PowerSums {
  using Vec = typename VectorsOf<T>::Vec;

  template <class Term>
  HWY_INLINE PowerSums(size_t count, const Term& term) {
    size_t i = 0;
    for (; i + 2 <= count; i += 2) {
      add(term(i));
      const Vec next = term(i + 1);
      odd = hn::Add(odd, next);
      odd_squares = hn::MulAdd(next, next, odd_squares);
    }
    if (i < count) add(term(i));
  }

  HWY_INLINE void add(Vec term) {
    even = hn::Add(even, term);
    even_squares = hn::MulAdd(term, term, even_squares);
  }

  HWY_INLINE Vec sum() const { return hn::Add(even, odd); }
  HWY_INLINE Vec squares() const { return hn::Add(even_squares, odd_squares); }

  Vec even = VectorsOf<T>::all(0);
  Vec odd = even;
  Vec even_squares = even;
  Vec odd_squares = even;
};

/// In one pass, and in short runs.
template <class T>
HWY_INLINE Moments<T> moments_around(T pivot, const T* x, size_t length) {
  using V = VectorsOf<T>;
  constexpr size_t kRun = 2 * kShortRun * V::kWidth;
  double sum = 0;
  double squares = 0;
  for (size_t first = 0; first < length; first += kRun) {
    const size_t count = std::min(kRun, length - first);
    PowerSums<T> sums(count / V::kWidth, [=](size_t i) HWY_ATTR {
      return hn::Sub(V::read(x + first + i * V::kWidth), V::all(pivot));
    });
    if (const size_t rest = count % V::kWidth; rest > 0)
      sums.add(V::padded(hn::Sub(V::read(x + first + count - rest, rest), V::all(pivot)), rest, 0));
    sum += hn::ReduceSum(V::kTag, sums.sum());
    squares += hn::ReduceSum(V::kTag, sums.squares());
  }
  return {pivot, static_cast<T>(sum / static_cast<double>(length)),
          static_cast<T>(squares / static_cast<double>(length))};
}

template <class T>
HWY_INLINE Moments<T> moments_of(const T* x, size_t length, bool centres) {
  const Moments<T> first = moments_around<T>(0, x, length);
  if (!centres) return {0, 0, first.mean_square};
  return first.is_off_centre() ? moments_around(first.mean, x, length) : first;
}

/// Gives a function of (offset, count) that reads one row's coefficients.
template <class T>
HWY_INLINE auto reader_of(const Coefficients<T>& all, size_t row) {
  return [first = all.data + row * all.row_step, repeats = all.column_step == 0](size_t i, size_t count)
             HWY_ATTR { return repeats ? VectorsOf<T>::all(*first) : VectorsOf<T>::read(first + i, count); };
}

template <class T>
HWY_FLATTEN void normalize(const T* x, RowSpan rows, Normalization how, Coefficients<T> scale,
                           Coefficients<T> shift, T* y) {
  using V = VectorsOf<T>;
  for (size_t row = 0; row < rows.count; ++row, x += rows.length, y += rows.length) {
    const Moments<T> moments = moments_of(x, rows.length, how.centres);
    const T deviation =
        std::sqrt(std::max<T>(moments.mean_square - moments.mean * moments.mean, 0) + how.epsilon);
    const T factor = 1 / deviation;
    if (how.means != nullptr) how.means[row] = static_cast<float>(moments.pivot + moments.mean);
    if (how.inverse_deviations != nullptr) how.inverse_deviations[row] = static_cast<float>(factor);
    V::for_each(rows.length, [=, scale_at = reader_of(scale, row), shift_at = reader_of(shift, row)](
                                 size_t i, size_t count) HWY_ATTR {
      const auto centred =
          hn::Sub(hn::Sub(V::read(x + i, count), V::all(moments.pivot)), V::all(moments.mean));
      const auto unit = how.divides ? hn::Div(centred, V::all(deviation)) : hn::Mul(centred, V::all(factor));
      V::write(hn::MulAdd(unit, scale_at(i, count), shift_at(i, count)), y + i, count);
    });
  }
}

template <class T>
HWY_FLATTEN void rescale(const T* x, RowSpan rows, const Rescaling<T>& how, T* y) {
  using V = VectorsOf<T>;
  const bool divides = how.divisor.data != nullptr;
  const std::array all{how.centre, divides ? how.divisor : how.scale, how.scale, how.shift};
  const auto write = [=](size_t offset, size_t count, auto centre, auto divisor, auto scale,
                         auto shift) HWY_ATTR {
    const auto centred = hn::Sub(V::read(x + offset, count), centre);
    V::write(hn::MulAdd(divides ? hn::Div(centred, divisor) : centred, scale, shift), y + offset, count);
  };
  // Where all vectors of a run have the same coefficients, those stay in registers.
  const auto write_run = [=](size_t row, size_t length) HWY_ATTR {
    const auto centre = reader_of(all[0], row)(0, V::kWidth);
    const auto divisor = reader_of(all[1], row)(0, V::kWidth);
    const auto scale = reader_of(all[2], row)(0, V::kWidth);
    const auto shift = reader_of(all[3], row)(0, V::kWidth);
    V::for_each(length, [=](size_t i, size_t count)
                            HWY_ATTR { write(row * rows.length + i, count, centre, divisor, scale, shift); });
  };
  if (rows.length == V::kWidth && std::ranges::count(all, 0U, &Coefficients<T>::row_step) == std::ssize(all))
    return write_run(0, rows.count * rows.length);
  const bool repeats = std::ranges::count(all, 0U, &Coefficients<T>::column_step) == std::ssize(all);
  for (size_t row = 0; row < rows.count; ++row) {
    if (repeats) {
      write_run(row, rows.length);
      continue;
    }
    V::for_each(rows.length, [=](size_t i, size_t count) HWY_ATTR {
      const auto at = [=](size_t which) HWY_ATTR { return reader_of(all[which], row)(i, count); };
      write(row * rows.length + i, count, at(0), at(1), at(2), at(3));
    });
  }
}

MeanAndVariance without_pivot(const Moments<float>& moments) {
  const double mean = moments.mean;
  return {moments.pivot + mean, std::max(moments.mean_square - mean * mean, 0.0)};
}

HWY_FLATTEN void measure(const float* x, RowSpan rows, MeanAndVariance* results) {
  using V = VectorsOf<float>;
  if (rows.step == 1) {
    for (size_t row = 0; row < rows.count; ++row)
      results[row] = without_pivot(moments_of(x + row * rows.length, rows.length, true));
    return;
  }
  const V::Vec length = V::all(static_cast<float>(rows.length));
  V::for_each(rows.count, [=](size_t first, size_t count) HWY_ATTR {
    const auto sums_around = [=](V::Vec pivot) HWY_ATTR {
      return PowerSums<float>(rows.length, [=](size_t i) HWY_ATTR {
        return hn::Sub(V::read(x + i * rows.step + first, count), pivot);
      });
    };
    // Among a vector of rows one is usually off centre, so all are measured twice.
    const V::Vec pivot = hn::Div(sums_around(V::all(0)).sum(), length);
    const PowerSums<float> sums = sums_around(pivot);
    float pivots[V::kWidth];
    float means[V::kWidth];
    float mean_squares[V::kWidth];
    V::write(pivot, pivots);
    V::write(hn::Div(sums.sum(), length), means);
    V::write(hn::Div(sums.squares(), length), mean_squares);
    for (size_t i = 0; i < count; ++i)
      results[first + i] = without_pivot({pivots[i], means[i], mean_squares[i]});
  });
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(measure);

template <class T>
void normalize_rows(const T* x, RowSpan rows, Normalization how, Coefficients<T> scale, Coefficients<T> shift,
                    T* y) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(normalize<T>)(x, rows, how, scale, shift, y);
}

template <class T>
void rescale_rows(const T* x, RowSpan rows, const Rescaling<T>& how, T* y) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(rescale<T>)(x, rows, how, y);
}

template decltype(normalize_rows<float>) normalize_rows<float>;
template decltype(normalize_rows<double>) normalize_rows<double>;
template decltype(rescale_rows<float>) rescale_rows<float>;
template decltype(rescale_rows<double>) rescale_rows<double>;

void measure_rows(const float* x, RowSpan rows, MeanAndVariance* results) {
  HWY_DYNAMIC_DISPATCH(measure)(x, rows, results);
}

}  // namespace graphopt::cpu
#endif
