#include "cpu/microkernels/f32/reduce.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/reduce.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/f32/math-inl.h"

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

/// The sum of term(offset, count) over the vectors of a contiguous line.
template <class Term>
HWY_INLINE Vector sum_along(size_t length, const Term& term) {
  const Vector whole =
      sum_of(0, length / kLanes, [=](size_t i) HWY_ATTR { return term(i * kLanes, kLanes); });
  const size_t rest = length % kLanes;
  return rest == 0 ? whole : hn::Add(whole, term(length - rest, rest));
}

HWY_FLATTEN void sum(const float* x, Lines lines, float divisor, float* sums) {
  if (lines.step == 1) {
    for (size_t line = 0; line < lines.count; ++line, x += lines.length) {
      const Vector total =
          sum_along(lines.length, [&](size_t i, size_t count) HWY_ATTR { return load(x + i, count); });
      sums[line] = hn::ReduceSum(kFloats, total) / divisor;
    }
    return;
  }
  for_each_vector(lines.count, [&](size_t line, size_t count) HWY_ATTR {
    const Vector total =
        sum_of(0, lines.length, [&](size_t i) HWY_ATTR { return load(x + i * lines.step + line, count); });
    store(hn::Div(total, splat(divisor)), sums + line, count);
  });
}

/// Of a line's differences from a pivot.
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

HWY_FLATTEN void normalize(const float* x, Lines lines, Normalization how, Rows scale, Rows shift, float* y) {
  const size_t length = lines.length;
  for (size_t line = 0; line < lines.count; ++line, x += length, y += length) {
    float pivot = 0;
    const auto difference = [&](size_t i, size_t count) HWY_ATTR {
      const Vector all = hn::Sub(load(x + i, count), splat(pivot));
      return count == kLanes ? all : hn::IfThenElseZero(hn::FirstN(kFloats, count), all);
    };
    Moments moments = moments_of(length, difference);
    if (!how.centres) moments.mean = 0;
    // A line that lies far from zero would lose its variance to cancellation, so it is measured again.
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
    const auto reader = [&](const Rows& rows) {
      return [row = rows.data + line * rows.row_step, repeats = rows.column_step == 0](size_t i, size_t count)
                 HWY_ATTR { return repeats ? splat(*row) : load(row + i, count); };
    };
    write(reader(scale), reader(shift));
  }
}

HWY_INLINE Vector weight_of(Underflow underflow, Vector x) {
  return underflow == Underflow::Gradual ? exp(x) : exp_of_negative(x);
}

/// Each pass over a line waits for the one before, so several lines take each pass together.
HWY_FLATTEN void softmax_in_blocks(const float* x, Lines lines, size_t blocks, size_t block_step,
                                   Underflow underflow, float* y) {
  constexpr size_t kMostLines = 16;
  constexpr size_t kCachedFloats = 2048;
  const size_t length = lines.length;
  const size_t group = std::clamp<size_t>(kCachedFloats / (blocks * length), 1, kMostLines);
  const auto read = [=](size_t i, size_t count) HWY_ATTR {
    return count == kLanes ? hn::LoadU(kFloats, x + i)
                           : hn::IfThenElse(hn::FirstN(kFloats, count), load(x + i, count), splat(-INFINITY));
  };
  const auto for_each = [=](size_t line, const auto& body) HWY_ATTR {
    for (size_t block = 0; block < blocks; ++block)
      for_each_vector(length, [&](size_t i, size_t count)
                                  HWY_ATTR { body(line * length + block * block_step + i, count); });
  };
  for (size_t first = 0; first < lines.count; first += group) {
    const size_t end = std::min(first + group, lines.count);
    float peaks[kMostLines];
    float scales[kMostLines];
    for (size_t line = first; line < end; ++line) {
      Vector peak = splat(-INFINITY);
      for_each(line, [&](size_t i, size_t count) HWY_ATTR { peak = hn::Max(peak, read(i, count)); });
      peaks[line - first] = hn::ReduceMax(kFloats, peak);
    }
    for (size_t line = first; line < end; ++line) {
      const Vector peak = splat(peaks[line - first]);
      for_each(line, [&](size_t i, size_t count) HWY_ATTR {
        store(weight_of(underflow, hn::Sub(read(i, count), peak)), y + i, count);
      });
    }
    for (size_t line = first; line < end; ++line) {
      const auto sum_block = [=](size_t block) HWY_ATTR {
        return sum_along(length, [from = y + line * length + block * block_step](size_t i, size_t count)
                                     HWY_ATTR { return load(from + i, count); });
      };
      scales[line - first] = 1 / hn::ReduceSum(kFloats, sum_of(0, blocks, sum_block));
    }
    for (size_t line = first; line < end; ++line) {
      const Vector scale = splat(scales[line - first]);
      for_each(line, [&](size_t i, size_t count)
                         HWY_ATTR { store(hn::Mul(load(y + i, count), scale), y + i, count); });
    }
  }
}

HWY_FLATTEN void softmax_across(const float* x, Lines lines, size_t count, Underflow underflow, float* y) {
  const size_t end = lines.length * lines.step;
  Vector peak = splat(-INFINITY);
  for (size_t i = 0; i < end; i += lines.step) peak = hn::Max(peak, load(x + i, count));
  const Vector scale = hn::Div(splat(1), sum_of(0, lines.length, [&](size_t i) HWY_ATTR {
                                 const Vector weight =
                                     weight_of(underflow, hn::Sub(load(x + i * lines.step, count), peak));
                                 store(weight, y + i * lines.step, count);
                                 return weight;
                               }));
  for (size_t i = 0; i < end; i += lines.step) store(hn::Mul(load(y + i, count), scale), y + i, count);
}

void softmax(const float* x, Lines lines, Underflow underflow, float* y) {
  if (lines.step == 1) {
    softmax_in_blocks(x, lines, 1, 0, underflow, y);
  } else {
    for_each_vector(lines.count, [&](size_t line, size_t count) HWY_ATTR {
      softmax_across(x + line, lines, count, underflow, y + line);
    });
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

void sum_lines(const float* x, Lines lines, float divisor, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum)(x, lines, divisor, sums);
}

void normalize_lines(const float* x, Lines lines, Normalization how, Rows scale, Rows shift, float* y) {
  HWY_DYNAMIC_DISPATCH(normalize)(x, lines, how, scale, shift, y);
}

void softmax_lines(const float* x, Lines lines, Underflow underflow, float* y) {
  HWY_DYNAMIC_DISPATCH(softmax)(x, lines, underflow, y);
}

void softmax_blocks(const float* x, Lines lines, size_t blocks, size_t block_step, Underflow underflow,
                    float* y) {
  HWY_DYNAMIC_DISPATCH(softmax_in_blocks)(x, lines, blocks, block_step, underflow, y);
}

}  // namespace graphopt::cpu
#endif
