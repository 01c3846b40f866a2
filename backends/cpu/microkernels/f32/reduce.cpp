#include "cpu/microkernels/f32/reduce.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/reduce.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kShortRun = 64;

template <class Term>
Vector long_sum_of(size_t first, size_t count, const Term& term);

/// term(0) + ... + term(count - 1), in levels of short runs, so that long sums keep their precision.
template <class Term>
HWY_INLINE Vector sum_of(size_t first, size_t count, const Term& term) {
  if (count > kShortRun) return long_sum_of(first, count, term);
  Vector sum = splat(0);
  for (size_t i = first; i < first + count; ++i) sum = hn::Add(sum, term(i));
  return sum;
}

template <class Term>
HWY_NOINLINE HWY_FLATTEN Vector long_sum_of(size_t first, size_t count, const Term& term) {
  const size_t part = std::max(kShortRun, count / kShortRun);
  Vector sum = splat(0);
  for (size_t done = 0; done < count; done += part)
    sum = hn::Add(sum, sum_of(first + done, std::min(part, count - done), term));
  return sum;
}

/// The sum of term(offset, count) over the vectors of a contiguous row.
template <class Term>
HWY_INLINE Vector sum_along(size_t length, const Term& term) {
  const Vector whole =
      sum_of(0, length / kLanes, [=](size_t i) HWY_ATTR { return term(i * kLanes, kLanes); });
  const size_t rest = length % kLanes;
  return rest == 0 ? whole : hn::Add(whole, term(length - rest, rest));
}

HWY_FLATTEN void sum(const float* x, RowSpan rows, float divisor, float* sums) {
  if (rows.step == 1) {
    for (size_t row = 0; row < rows.count; ++row, x += rows.length) {
      const Vector total =
          sum_along(rows.length, [&](size_t i, size_t count) HWY_ATTR { return load(x + i, count); });
      sums[row] = hn::ReduceSum(kFloats, total) / divisor;
    }
    return;
  }
  for_each_vector(rows.count, [&](size_t row, size_t count) HWY_ATTR {
    const Vector total =
        sum_of(0, rows.length, [&](size_t i) HWY_ATTR { return load(x + i * rows.step + row, count); });
    store(hn::Div(total, splat(divisor)), sums + row, count);
  });
}

/// Of a row's differences from a pivot.
struct Moments {
  float mean;
  float mean_square;
};

/// In one pass, and in short runs, so that long sums keep their precision.
template <class Difference>
HWY_INLINE Moments moments_of(size_t length, const Difference& difference) {
  double sum = 0;
  double squares = 0;
  for (size_t first = 0; first < length; first += 2 * kShortRun * kLanes) {
    const size_t end = std::min(length, first + 2 * kShortRun * kLanes);
    Vector even = splat(0);
    Vector odd = even;
    Vector even_squares = even;
    Vector odd_squares = even;
    const auto add = [](Vector term, Vector& total, Vector& total_squares) HWY_ATTR {
      total = hn::Add(total, term);
      total_squares = hn::MulAdd(term, term, total_squares);
    };
    size_t i = first;
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      add(difference(i, kLanes), even, even_squares);
      add(difference(i + kLanes, kLanes), odd, odd_squares);
    }
    for (; i < end; i += kLanes) add(difference(i, std::min(kLanes, end - i)), even, even_squares);
    sum += hn::ReduceSum(kFloats, hn::Add(even, odd));
    squares += hn::ReduceSum(kFloats, hn::Add(even_squares, odd_squares));
  }
  return {static_cast<float>(sum / static_cast<double>(length)),
          static_cast<float>(squares / static_cast<double>(length))};
}

HWY_FLATTEN void normalize(const float* x, RowSpan rows, Normalization how, Rows scale, Rows shift,
                           float* y) {
  const size_t length = rows.length;
  for (size_t row = 0; row < rows.count; ++row, x += length, y += length) {
    float pivot = 0;
    const auto difference = [&](size_t i, size_t count) HWY_ATTR {
      const Vector all = hn::Sub(load(x + i, count), splat(pivot));
      return count == kLanes ? all : hn::IfThenElseZero(hn::FirstN(kFloats, count), all);
    };
    Moments moments = moments_of(length, difference);
    if (!how.centres) moments.mean = 0;
    // A row that lies far from zero would lose its variance to cancellation, so it is measured again.
    if (2 * moments.mean * moments.mean >= moments.mean_square) {
      pivot = moments.mean;
      moments = moments_of(length, difference);
    }
    const float rest = how.centres ? moments.mean : 0;
    const float deviation = std::sqrt(std::max(moments.mean_square - rest * rest, 0.0F) + how.epsilon);
    const Vector factor = splat(1 / deviation);
    const auto write = [&, centre = splat(pivot)](const auto& scale_at, const auto& shift_at) HWY_ATTR {
      for_each_vector(length, [=](size_t i, size_t count) HWY_ATTR {
        const Vector centred = hn::Sub(hn::Sub(load(x + i, count), centre), splat(rest));
        const Vector unit = how.divides ? hn::Div(centred, splat(deviation)) : hn::Mul(centred, factor);
        store(hn::MulAdd(unit, scale_at(i, count), shift_at(i, count)), y + i, count);
      });
    };
    const auto reader = [&](const Rows& operand) {
      return [first = operand.data + row * operand.row_step, repeats = operand.column_step == 0](size_t i,
                                                                                                 size_t count)
                 HWY_ATTR { return repeats ? splat(*first) : load(first + i, count); };
    };
    write(reader(scale), reader(shift));
  }
}

HWY_INLINE Vector weight_of(Underflow underflow, Vector x) {
  return underflow == Underflow::Gradual ? exp(x) : exp_of_negative(x);
}

/// Each pass over a row waits for the one before, so several rows take each pass together.
HWY_FLATTEN void softmax_in_blocks(const float* x, RowSpan rows, size_t blocks, size_t block_step,
                                   Underflow underflow, float* y) {
  constexpr size_t kMostRows = 16;
  constexpr size_t kCachedFloats = 2048;
  const size_t length = rows.length;
  const size_t group = std::clamp<size_t>(kCachedFloats / (blocks * length), 1, kMostRows);
  const auto read = [=](size_t i, size_t count) HWY_ATTR {
    return count == kLanes ? hn::LoadU(kFloats, x + i)
                           : hn::IfThenElse(hn::FirstN(kFloats, count), load(x + i, count), splat(-INFINITY));
  };
  const auto for_each = [=](size_t row, const auto& body) HWY_ATTR {
    for (size_t block = 0; block < blocks; ++block)
      for_each_vector(length, [&](size_t i, size_t count)
                                  HWY_ATTR { body(row * length + block * block_step + i, count); });
  };
  for (size_t first = 0; first < rows.count; first += group) {
    const size_t end = std::min(first + group, rows.count);
    float row_maxima[kMostRows];
    float scales[kMostRows];
    for (size_t row = first; row < end; ++row) {
      Vector row_max = splat(-INFINITY);
      for_each(row, [&](size_t i, size_t count) HWY_ATTR { row_max = hn::Max(row_max, read(i, count)); });
      row_maxima[row - first] = hn::ReduceMax(kFloats, row_max);
    }
    for (size_t row = first; row < end; ++row) {
      const Vector row_max = splat(row_maxima[row - first]);
      for_each(row, [&](size_t i, size_t count) HWY_ATTR {
        store(weight_of(underflow, hn::Sub(read(i, count), row_max)), y + i, count);
      });
    }
    for (size_t row = first; row < end; ++row) {
      const auto sum_block = [=](size_t block) HWY_ATTR {
        return sum_along(length, [from = y + row * length + block * block_step](size_t i, size_t count)
                                     HWY_ATTR { return load(from + i, count); });
      };
      scales[row - first] = 1 / hn::ReduceSum(kFloats, sum_of(0, blocks, sum_block));
    }
    for (size_t row = first; row < end; ++row) {
      const Vector scale = splat(scales[row - first]);
      for_each(row, [&](size_t i, size_t count)
                        HWY_ATTR { store(hn::Mul(load(y + i, count), scale), y + i, count); });
    }
  }
}

HWY_FLATTEN void softmax_across(const float* x, RowSpan rows, size_t count, Underflow underflow, float* y) {
  const size_t end = rows.length * rows.step;
  Vector row_max = splat(-INFINITY);
  for (size_t i = 0; i < end; i += rows.step) row_max = hn::Max(row_max, load(x + i, count));
  const Vector scale = hn::Div(splat(1), sum_of(0, rows.length, [&](size_t i) HWY_ATTR {
                                 const Vector weight =
                                     weight_of(underflow, hn::Sub(load(x + i * rows.step, count), row_max));
                                 store(weight, y + i * rows.step, count);
                                 return weight;
                               }));
  for (size_t i = 0; i < end; i += rows.step) store(hn::Mul(load(y + i, count), scale), y + i, count);
}

void softmax(const float* x, RowSpan rows, Underflow underflow, float* y) {
  if (rows.step == 1) {
    softmax_in_blocks(x, rows, 1, 0, underflow, y);
  } else {
    for_each_vector(rows.count, [&](size_t row, size_t count)
                                    HWY_ATTR { softmax_across(x + row, rows, count, underflow, y + row); });
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(sum);
HWY_EXPORT(normalize);
HWY_EXPORT(softmax);
HWY_EXPORT(softmax_in_blocks);

void sum_rows(const float* x, RowSpan rows, float divisor, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum)(x, rows, divisor, sums);
}

void normalize_rows(const float* x, RowSpan rows, Normalization how, Rows scale, Rows shift, float* y) {
  HWY_DYNAMIC_DISPATCH(normalize)(x, rows, how, scale, shift, y);
}

void softmax_rows(const float* x, RowSpan rows, Underflow underflow, float* y) {
  HWY_DYNAMIC_DISPATCH(softmax)(x, rows, underflow, y);
}

void softmax_blocks(const float* x, RowSpan rows, size_t blocks, size_t block_step, Underflow underflow,
                    float* y) {
  HWY_DYNAMIC_DISPATCH(softmax_in_blocks)(x, rows, blocks, block_step, underflow, y);
}

}  // namespace graphopt::cpu
#endif
