#include "cpu/microkernels/f32/attention.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/microkernels/targets.h"
#include "cpu/microkernels/typed/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/attention.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// The most elements of a query or a value for OnlineSoftmaxAttention::run_alone().
constexpr size_t kLongestLoneRow = 512;

bool suits_lone_query(const attention::Task& task) {
  const auto has_dense_axis = [](Strided<const float> matrix) {
    return std::min(matrix.row_step, matrix.column_step) == 1;
  };
  return task.has_one_query && std::max(task.depth, task.width) <= kLongestLoneRow &&
         has_dense_axis(task.keys) && has_dense_axis(task.values);
}

void multiply_by_vector(Strided<const float> matrix, size_t rows, size_t depth, const float* vector,
                        float* result) {
  typed::multiply_by_vector({ElementType::Float32,
                             {reinterpret_cast<const std::byte*>(matrix.data),
                              static_cast<size_t>(matrix.row_step), static_cast<size_t>(matrix.column_step)},
                             {reinterpret_cast<const std::byte*>(vector), 1, 1},
                             reinterpret_cast<std::byte*>(result),
                             1,
                             rows,
                             depth,
                             1});
}

template <size_t kVectors>
class OnlineSoftmaxAttention {
 public:
  explicit OnlineSoftmaxAttention(const attention::Task& task) : task_(task) {}

  HWY_INLINE void run() {
    // Starting from a finite maximum keeps -inf minus the maximum from being NaN.
    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      running_max_[v] = bare(splat(-FLT_MAX));
      running_sum_[v] = bare(splat(0));
    });
    std::fill_n(task_.result, (task_.width + attention::kSpareRows) * kWidth, 0);
    const size_t blocks = hwy::DivCeil(task_.count, attention::kKeysPerBlock);
    const size_t most = hwy::RoundUpTo(hwy::DivCeil(task_.count, blocks), kRows);
    for (size_t first = 0; first < task_.count; first += most) {
      const size_t keys = std::min(most, task_.count - first);
      unrolled<kVectors>([&](size_t v) { rescale_[v] = running_max_[v]; });
      task_.visible != nullptr ? score<2>(first, keys)
      : task_.mask != nullptr  ? score<1>(first, keys)
                               : score<0>(first, keys);
      weigh(keys);
      mix(first, keys);
    }
    normalize();
  }

  /// A single query would leave all lanes but one idle. So its lanes go along the keys and the values
  /// instead.
  HWY_NOINLINE void run_alone() {
    constexpr size_t kKeys = 512;
    HWY_ALIGN float scores[kKeys];
    float query[kLongestLoneRow];
    float mixed[kLongestLoneRow];
    float sums[kLongestLoneRow] = {};
    for (size_t i = 0; i < task_.depth; ++i) query[i] = task_.queries[i * kWidth];
    float peak = -FLT_MAX;
    float total = 0;
    for (size_t first = 0; first < task_.count; first += kKeys) {
      const size_t keys = std::min(kKeys, task_.count - first);
      multiply_by_vector(task_.keys.from_row(first), keys, task_.depth, query, scores);
      const float earlier_peak = peak;
      for (size_t key = 0; key < keys; ++key) {
        const size_t place = (first + key) * kWidth;
        const bool is_hidden = task_.visible != nullptr && task_.visible[place] == 0;
        scores[key] =
            (is_hidden ? 0 : scores[key] * task_.scale) + (task_.mask != nullptr ? task_.mask[place] : 0);
        peak = std::max(peak, scores[key]);
      }
      std::fill(scores + keys, scores + hwy::RoundUpTo(keys, kLanes), -INFINITY);
      Vector weights = splat(0);
      for (size_t key = 0; key < keys; key += kLanes) {
        const Vector weight = decay(hn::Sub(hn::Load(kFloats, scores + key), splat(peak)));
        hn::Store(weight, kFloats, scores + key);
        weights = hn::Add(weights, weight);
      }
      const float rescale = hn::GetLane(decay(splat(earlier_peak - peak)));
      total = total * rescale + hn::ReduceSum(kFloats, weights);
      multiply_by_vector(task_.values.from_row(first).transposed(), task_.width, keys, scores, mixed);
      for (size_t i = 0; i < task_.width; ++i) sums[i] = sums[i] * rescale + mixed[i];
    }
    for (size_t i = 0; i < task_.width; ++i) hn::Store(splat(sums[i]), kFloats, task_.result + i * kWidth);
    running_sum_[0] = bare(splat(total));
    normalize();
  }

 private:
  static constexpr size_t kRows = kRegisters.tile_rows(kVectors);
  static constexpr size_t kWidth = kVectors * kLanes;
  static_assert(attention::kKeysPerBlock % kRows == 0 && kRows <= attention::kSpareRows);
  using Tile = Register[kRows * kVectors];

  /// Adds a tile's rows of `a` times the panel. Rows past `rows` repeat the last.
  static HWY_INLINE void multiply(Tile& sums, Strided<const float> a, size_t rows, size_t depth,
                                  const float* panel) {
    const float* starts[kRows];
    unrolled<kRows>([&](size_t i) { starts[i] = a.from_row(std::min(i, rows - 1)).data; });
    int64_t column = 0;
    HWY_UNROLL(2)
    for (const float* end = panel + depth * kWidth; panel != end; panel += kWidth, column += a.column_step) {
      Register factors[kVectors];
      unrolled<kVectors>([&](size_t v)
                             HWY_ATTR { factors[v] = bare(hn::Load(kFloats, panel + v * kLanes)); });
      unrolled<kRows>([&](size_t i) HWY_ATTR {
        const Register factor = bare(splat(starts[i][column]));
        unrolled<kVectors>([&](size_t v) HWY_ATTR {
          sums[i * kVectors + v] = accumulate(sums[i * kVectors + v], factor, factors[v]);
        });
      });
    }
  }

  template <size_t kMasks>
  HWY_NOINLINE HWY_FLATTEN void score(size_t first, size_t keys) {
    const attention::Task task = task_;  // A copy, as the store of a vector may alias anything.
    for (size_t key = 0; key < keys; key += kRows) {
      Tile sums;
      unrolled<kRows * kVectors>([&](size_t i) HWY_ATTR { sums[i] = bare(splat(0)); });
      multiply(sums, task.keys.from_row(first + key), keys - key, task.depth, task.queries);
      const Vector scale = splat(task.scale);
      unrolled<kVectors>([&](size_t v) HWY_ATTR {
        Vector row_max{running_max_[v]};
        unrolled<kRows>([&](size_t i) HWY_ATTR {
          Vector score = hn::Mul(Vector{sums[i * kVectors + v]}, scale);
          const size_t place = (first + std::min(key + i, keys - 1)) * kWidth + v * kLanes;
          if constexpr (kMasks > 1)
            score = hn::IfThenZeroElse(hn::Eq(hn::Load(kFloats, task.visible + place), splat(0)), score);
          if constexpr (kMasks > 0) score = hn::Add(score, hn::Load(kFloats, task.mask + place));
          row_max = hn::Max(row_max, score);
          hn::Store(score, kFloats, task.scores + (key + i) * kWidth + v * kLanes);
        });
        running_max_[v] = bare(row_max);
      });
    }
  }

  HWY_NOINLINE HWY_FLATTEN void weigh(size_t keys) {
    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      const Vector row_max{running_max_[v]};
      Vector total = splat(0);
      float* scores = task_.scores + v * kLanes;
      HWY_UNROLL(2)
      for (size_t key = 0; key < keys; ++key) {
        const Vector weight = decay(hn::Sub(hn::Load(kFloats, scores + key * kWidth), row_max));
        hn::Store(weight, kFloats, scores + key * kWidth);
        total = hn::Add(total, weight);
      }
      rescale_[v] = bare(decay(hn::Sub(Vector{rescale_[v]}, row_max)));
      running_sum_[v] = bare(hn::MulAdd(Vector{running_sum_[v]}, Vector{rescale_[v]}, total));
    });
  }

  HWY_NOINLINE HWY_FLATTEN void mix(size_t first, size_t keys) {
    const attention::Task task = task_;
    const Strided<const float> columns = task.values.from_row(first).transposed();
    for (size_t column = 0; column < task.width; column += kRows) {
      float* result = task.result + column * kWidth;
      Tile sums;
      unrolled<kRows * kVectors>([&](size_t i) HWY_ATTR {
        sums[i] = bare(hn::Load(kFloats, result + i * kLanes)) * rescale_[i % kVectors];
      });
      multiply(sums, columns.from_row(column), task.width - column, keys, task.scores);
      unrolled<kRows * kVectors>([&](size_t i)
                                     HWY_ATTR { hn::Store(Vector{sums[i]}, kFloats, result + i * kLanes); });
    }
  }

  /// Weights of zero still give NaN of a value that is not finite.
  HWY_NOINLINE float without_weights(size_t column) const {
    const Strided<const float> values = task_.values.transposed().from_row(column);
    bool is_zero = task_.zero_masked_rows;
    for (size_t key = 0; key < task_.count && is_zero; ++key)
      is_zero = std::isfinite(values.data[static_cast<int64_t>(key) * values.column_step]);
    return is_zero ? 0 : NAN;
  }

  HWY_INLINE void normalize() {
    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      const Vector total{running_sum_[v]};
      const Vector factor = hn::Div(splat(1), total);
      const auto has_weights = hn::Gt(total, splat(0));  // Not where all keys are hidden, or a score is NaN.
      const bool all_have_weights = hn::AllTrue(kFloats, has_weights);
      for (size_t column = 0; column < task_.width; ++column) {
        float* result = task_.result + column * kWidth + v * kLanes;
        Vector mean = hn::Mul(hn::Load(kFloats, result), factor);
        if (!all_have_weights) mean = hn::IfThenElse(has_weights, mean, splat(without_weights(column)));
        hn::Store(mean, kFloats, result);
      }
    });
  }

  const attention::Task& task_;
  Register running_max_[kVectors];
  Register running_sum_[kVectors];
  Register rescale_[kVectors];  // The maximum before a block, and then the factor that rescales earlier sums.
};

void attend_panel(const attention::Task& task) {
  if (suits_lone_query(task)) return OnlineSoftmaxAttention<1>(task).run_alone();
  with_constant<1, kRegisters.panel_vectors>(
      task.vectors, [&](auto vectors) HWY_ATTR { OnlineSoftmaxAttention<vectors>(task).run(); });
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(attend_panel);

void attention::attend(const Task& task) { HWY_DYNAMIC_DISPATCH(attend_panel)(task); }

}  // namespace graphopt::cpu
#endif
