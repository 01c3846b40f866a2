#include "cpu/microkernels/reduction/softmax.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/common/transpose.h"
#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/reduction/softmax.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/reduction/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

template <class T, SoftmaxForm kForm>
class Softmax {
 public:
  /// Each pass over a row waits for the one before, so several rows take each pass together.
  static HWY_FLATTEN void along(const T* x, RowSpan rows, size_t blocks, size_t block_step, T* y) {
    constexpr size_t kMostRows = 16;
    constexpr size_t kCachedElements = 2048;
    const size_t length = rows.length;
    const size_t group = std::clamp<size_t>(kCachedElements / (blocks * length), 1, kMostRows);
    for (size_t left = rows.count, count = 0; left > 0;
         left -= count, x += count * length, y += count * length) {
      count = std::min(group, left);
      T maxima[kMostRows];
      T totals[kMostRows] = {};
      for (size_t row = 0; row < count; ++row) {
        Vec row_max = V::all(kLeast);
        for (size_t block = 0; block < blocks; ++block)
          row_max = greatest(row_max, x + row * length + block * block_step, length);
        maxima[row] = hn::ReduceMax(V::kTag, row_max);
      }
      for (size_t row = 0; row < count; ++row) {
        Vec sum = V::all(0);
        for (size_t block = 0, i = row * length; block < blocks; ++block, i += block_step)
          sum = hn::Add(sum, weigh_row(x + i, length, V::all(maxima[row]), y + i));
        totals[row] = hn::ReduceSum(V::kTag, sum);
      }
      for (size_t i = 0; i < count; i += kWidth) V::write(normalizer(V::read(totals + i)), totals + i);
      for (size_t row = 0; row < count; ++row) {
        const Vec row_max = V::all(maxima[row]);
        const Vec total = V::all(totals[row]);
        for (size_t block = 0, start = row * length; block < blocks; ++block, start += block_step) {
          V::for_each(length, [=](size_t i, size_t lanes)
                                  HWY_ATTR { finish(x + start + i, row_max, total, y + start + i, lanes); });
        }
      }
    }
  }

  /// Each pass takes many rows at once, so that it reads memory in order.
  static HWY_FLATTEN void across(const T* x, RowSpan rows, T* y) {
    HWY_ASSUME(rows.count > 0);
    HWY_ALIGN T maxima[kRowsAtOnce];
    HWY_ALIGN T totals[kRowsAtOnce];
    for (size_t i = 0; i < rows.count; i += kWidth) V::write(V::all(kLeast), maxima + i);
    for_each_across(rows, [&](size_t offset, size_t i, size_t count) HWY_ATTR {
      V::write(hn::Max(V::read(maxima + i), V::read(x + offset, count)), maxima + i);
    });
    weigh_across(x, rows, maxima, y, totals);
    for (size_t i = 0; i < rows.count; i += kWidth) V::write(normalizer(V::read(totals + i)), totals + i);
    for_each_across(rows, [&](size_t offset, size_t i, size_t count) HWY_ATTR {
      finish(x + offset, V::read(maxima + i), V::read(totals + i), y + offset, count);
    });
  }

  /// Rows that would not fill a vector are interleaved first.
  static void transposed(const T* x, RowSpan rows, T* y) {
    HWY_ALIGN T tile[kShortRow * kRowsAtOnce];
    const auto length = static_cast<int64_t>(rows.length);
    for (size_t row = 0; row < rows.count; row += kRowsAtOnce) {
      const size_t count = std::min(kRowsAtOnce, rows.count - row);
      const auto width = static_cast<int64_t>(count);
      transpose({x + row * length, length, tile, width, length, width}, sizeof(T));
      across(tile, {count, rows.length, count}, tile);
      transpose({tile, width, y + row * length, length, width, length}, sizeof(T));
    }
  }

  static void run(const T* x, RowSpan rows, size_t blocks, size_t block_step, T* y) {
    if (rows.step == 1 && blocks == 1 && rows.length <= kShortRow) return transposed(x, rows, y);
    if (rows.step == 1) return along(x, rows, blocks, block_step, y);
    for (size_t row = 0; row < rows.count; row += kRowsAtOnce)
      across(x + row, {std::min(kRowsAtOnce, rows.count - row), rows.length, rows.step}, y + row);
  }

 private:
  using V = VectorsOf<T>;
  using Vec = typename V::Vec;
  static constexpr size_t kWidth = V::kWidth;
  static constexpr size_t kRowsAtOnce = 512;
  static constexpr size_t kShortRow = 7;
  static constexpr T kLeast = -std::numeric_limits<T>::infinity();
  static constexpr bool kIsLog = kForm == SoftmaxForm::Logarithm;

  static HWY_INLINE Vec greatest(Vec even, const T* x, size_t length) {
    Vec odd = even;
    for (; length >= 2 * kWidth; length -= 2 * kWidth, x += 2 * kWidth) {
      even = hn::Max(even, V::read(x));
      odd = hn::Max(odd, V::read(x + kWidth));
    }
    V::for_each(length, [&](size_t i, size_t count) HWY_ATTR {
      even = hn::Max(even, V::padded(V::read(x + i, count), count, kLeast));
    });
    return hn::Max(even, odd);
  }

  /// For x up to 0.
  static HWY_INLINE Vec exponential(Vec x) {
    if constexpr (std::is_same_v<T, double>) {
      return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(V::kTag, x));
    } else {
      return kForm == SoftmaxForm::Gradual ? exp(x) : decay(x);
    }
  }

  /// Gives the weights, and stores them if the results are made from them.
  static HWY_INLINE Vec weigh(const T* x, size_t count, Vec row_max, T* y) {
    const Vec weights = exponential(hn::Sub(V::padded(V::read(x, count), count, kLeast), row_max));
    if (!kIsLog) V::write(weights, y, count);
    return weights;
  }

  // The other functions that weigh give the sums of the weights.

  static HWY_INLINE Vec weigh_vectors(const T* x, size_t vectors, Vec row_max, T* y) {
    if (vectors > kShortRun) return weigh_in_runs(x, vectors, row_max, y);
    Vec sum = V::all(0);
    for (size_t i = 0; i < vectors * kWidth; i += kWidth)
      sum = hn::Add(sum, weigh(x + i, kWidth, row_max, y + i));
    return sum;
  }

  static HWY_NOINLINE Vec weigh_in_runs(const T* x, size_t vectors, Vec row_max, T* y) {
    const size_t part = std::max(kShortRun, vectors / kShortRun);
    Vec sum = V::all(0);
    for (size_t done = 0; done < vectors; done += part)
      sum = hn::Add(
          sum, weigh_vectors(x + done * kWidth, std::min(part, vectors - done), row_max, y + done * kWidth));
    return sum;
  }

  static HWY_INLINE Vec weigh_row(const T* x, size_t length, Vec row_max, T* y) {
    const Vec whole = weigh_vectors(x, length / kWidth, row_max, y);
    const size_t rest = length % kWidth;
    return rest == 0 ? whole : hn::Add(whole, weigh(x + length - rest, rest, row_max, y + length - rest));
  }

  static HWY_NOINLINE HWY_FLATTEN void weigh_across(const T* x, RowSpan rows, const T* maxima, T* y,
                                                    T* sums) {
    for (size_t i = 0; i < rows.count; i += kWidth) V::write(V::all(0), sums + i);
    if (rows.length <= kShortRun) {
      return for_each_across(rows, [=](size_t offset, size_t i, size_t count) HWY_ATTR {
        V::write(hn::Add(V::read(sums + i), weigh(x + offset, count, V::read(maxima + i), y + offset)),
                 sums + i);
      });
    }
    const size_t part = std::max(kShortRun, rows.length / kShortRun);
    HWY_ALIGN T more[kRowsAtOnce];
    for (size_t done = 0; done < rows.length; done += part) {
      const size_t offset = done * rows.step;
      weigh_across(x + offset, {rows.count, std::min(part, rows.length - done), rows.step}, maxima,
                   y + offset, more);
      for (size_t i = 0; i < rows.count; i += kWidth)
        V::write(hn::Add(V::read(sums + i), V::read(more + i)), sums + i);
    }
  }

  /// The logarithm or the reciprocal of a sum of weights.
  static HWY_INLINE Vec normalizer(Vec sum) {
    return kIsLog ? hn::IfThenElse(hn::IsNaN(sum), sum, hn::Log(V::kTag, sum)) : hn::Div(V::all(1), sum);
  }

  static HWY_INLINE void finish(const T* x, Vec row_max, Vec row_normalizer, T* y, size_t count) {
    V::write(kIsLog ? hn::Sub(hn::Sub(V::read(x, count), row_max), row_normalizer)
                    : hn::Mul(V::read(y, count), row_normalizer),
             y, count);
  }

  /// Calls body(offset, first row, rows) for each vector of interleaved rows.
  template <class Body>
  static HWY_INLINE void for_each_across(RowSpan rows, const Body& body) {
    for (size_t k = 0; k < rows.length; ++k)
      V::for_each(rows.count, [&](size_t i, size_t count) HWY_ATTR { body(k * rows.step + i, i, count); });
  }
};

template <class T>
void softmax(const T* x, RowSpan rows, size_t blocks, size_t block_step, SoftmaxForm form, T* y) {
  if (form == SoftmaxForm::Logarithm)
    return Softmax<T, SoftmaxForm::Logarithm>::run(x, rows, blocks, block_step, y);
  if constexpr (std::is_same_v<T, float>) {
    if (form == SoftmaxForm::Flushing)
      return Softmax<T, SoftmaxForm::Flushing>::run(x, rows, blocks, block_step, y);
  }
  Softmax<T, SoftmaxForm::Gradual>::run(x, rows, blocks, block_step, y);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

template <class T>
void softmax_rows(const T* x, RowSpan rows, SoftmaxForm form, T* y) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(softmax<T>)(x, rows, 1, 0, form, y);
}

template void softmax_rows(const float* x, RowSpan rows, SoftmaxForm form, float* y);
template void softmax_rows(const double* x, RowSpan rows, SoftmaxForm form, double* y);

void softmax_blocks(const float* x, RowSpan rows, size_t blocks, size_t block_step, SoftmaxForm form,
                    float* y) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(softmax<float>)(x, rows, blocks, block_step, form, y);
}

}  // namespace graphopt::cpu
#endif
