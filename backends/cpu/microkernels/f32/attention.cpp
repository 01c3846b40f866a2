#include "cpu/microkernels/f32/attention.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/attention.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

template <size_t kVectors>
class OnlineSoftmaxAttention {
 public:
  explicit OnlineSoftmaxAttention(const attention::Task& task) : task_(task) {}

  HWY_INLINE void run() {
    // Starting from a finite maximum keeps -inf minus the maximum from being NaN.
    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      running_max_[v] = bare(splat(std::max(-FLT_MAX, task_.sink)));
      running_sum_[v] = bare(decay(hn::Sub(splat(task_.sink), Vector{running_max_[v]})));
    });
    std::fill_n(task_.result, (task_.width + attention::kSpareRows) * kWidth, 0);
    const size_t blocks = std::max<size_t>(hwy::DivCeil(task_.count, attention::kKeysPerBlock), 1);
    const size_t most = hwy::RoundUpTo(hwy::DivCeil(task_.count, blocks), kRows);
    for (size_t first = 0; first < task_.count; first += most) {
      const size_t keys = std::min(most, task_.count - first);
      unrolled<kVectors>([&](size_t v) { rescale_[v] = running_max_[v]; });
      if (needs_adjusting(first, keys)) {
        score<0>(first, keys);
        adjust(first, keys);
      } else {
        task_.visible != nullptr ? score<2>(first, keys)
        : task_.mask != nullptr  ? score<1>(first, keys)
                                 : score<0>(first, keys);
      }
      weigh(keys);
      mix(first, keys);
    }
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

  /// Most blocks of a causal task lie within the view of all its queries.
  bool needs_adjusting(size_t first, size_t keys) const {
    const int64_t distance = task_.position - static_cast<int64_t>(first);
    return task_.softcap != 0 ||
           (task_.is_causal &&
            (distance + 1 < static_cast<int64_t>(keys) ||
             (task_.window > 0 && distance + static_cast<int64_t>(kWidth) > task_.window)));
  }

  /// Caps and masks the bare scores, and finds their maxima again.
  HWY_NOINLINE HWY_FLATTEN void adjust(size_t first, size_t keys) {
    constexpr hn::ScalableTag<int32_t> kInts;
    const attention::Task task = task_;
    const auto window = hn::Set(
        kInts, task.window > 0 ? static_cast<int32_t>(std::min<int64_t>(task.window, INT32_MAX)) : INT32_MAX);
    for (size_t v = 0; v < kVectors; ++v) {
      Vector row_max{rescale_[v]};
      for (size_t key = 0; key < keys; ++key) {
        float* own = task.scores + key * kWidth + v * kLanes;
        const size_t place = (first + key) * kWidth + v * kLanes;
        Vector score = hn::Load(kFloats, own);
        if (task.softcap != 0)
          score = hn::Mul(tanh(hn::Div(score, splat(task.softcap))), splat(task.softcap));
        if (task.visible != nullptr)
          score = hn::IfThenZeroElse(hn::Eq(hn::Load(kFloats, task.visible + place), splat(0)), score);
        if (task.mask != nullptr) score = hn::Add(score, hn::Load(kFloats, task.mask + place));
        if (task.is_causal) {
          const auto distances =
              hn::Iota(kInts, static_cast<int32_t>(task.position + v * kLanes - first - key));
          const auto is_seen = hn::And(hn::Ge(distances, hn::Zero(kInts)), hn::Lt(distances, window));
          score = hn::IfThenElse(hn::RebindMask(kFloats, is_seen), score, splat(-INFINITY));
        }
        row_max = hn::Max(row_max, score);
        hn::Store(score, kFloats, own);
      }
      running_max_[v] = bare(row_max);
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
