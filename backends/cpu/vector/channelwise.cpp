#include "cpu/vector/channelwise.h"

#include <algorithm>
#include <cmath>

#include "cpu/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/channelwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using channelwise::Fold;
using channelwise::kTileWidth;
using channelwise::Task;

/// Folds kTaps neighbouring taps into a tile's results, and reads each pixel once. Pixels are `step` apart
/// and begin at `first`; those that are not below `width` lie in the padding, before the row or behind it.
template <Fold kFold, size_t kTaps, size_t kStride, bool kMayPad>
HWY_INLINE void fold_taps(Vector (&results)[kTileWidth], const float* weights, size_t first, size_t step, size_t width, const auto& read) {
  Vector factors[kTaps];
  if constexpr (kFold == Fold::Weighted) {
    unrolled<kTaps>([&](size_t tap) HWY_ATTR { factors[tap] = hn::Load(kFloats, weights + tap * kLanes); });
  }
  unrolled<(kTileWidth - 1) * kStride + kTaps>([&](size_t i) HWY_ATTR {
    if (kMayPad && first + i * step >= width) return;
    const Vector pixel = read(first + i * step);
    unrolled<kTaps>([&](size_t tap) HWY_ATTR {
      if (i < tap || (i - tap) % kStride != 0 || (i - tap) / kStride >= kTileWidth) return;
      Vector& result = results[(i - tap) / kStride];
      if constexpr (kFold == Fold::Weighted) {
        result = hn::MulAdd(pixel, factors[tap], result);
      } else {
        result = kFold == Fold::Max ? hn::Max(result, pixel) : hn::Add(result, pixel);
      }
    });
  });
}

/// With one tap at a time it takes any window, and vectors that are only partly in memory.
template <Fold kFold, size_t kTaps, size_t kStride>
HWY_FLATTEN void slide(const Sliding& problem, const Task& given) {
  constexpr bool kIsGeneral = kTaps == 1;
  const auto [in, out, down, across] = problem;
  const Task task = given;
  const size_t step = kIsGeneral ? across.stride : 1;
  const Vector start = kFold == Fold::Weighted ? hn::LoadU(kFloats, task.bias) : splat(kFold == Fold::Max ? -INFINITY : 0);

  for (size_t y = task.first_row; y < task.end_row; ++y) {
    for (size_t x = 0; x < out.width; x += kTileWidth) {
      Vector results[1][kTileWidth];
      unrolled<kTileWidth>([&](size_t i) HWY_ATTR { results[0][i] = start; });
      const size_t left = across.start(x);
      const bool is_inside = !kIsGeneral && left < in.width && left + across.reach(kTileWidth) <= in.width;
      for (size_t ky = 0; ky < down.kernel; ++ky) {
        const size_t row = down.start(y) + ky * down.dilation;
        if (row >= in.height) continue;
        const float* pixels = task.input + (row - task.first_input_row) * in.row_floats();
        const auto read = [&, block = in.block](size_t column) HWY_ATTR {
          return load(pixels + column * block, kIsGeneral ? task.lanes.stored : kLanes);
        };
        for (size_t kx = 0; kx < (kIsGeneral ? across.kernel : 1); ++kx) {
          const float* weights = kFold == Fold::Weighted ? task.weights + (ky * across.kernel + kx) * kLanes : nullptr;
          const size_t first = left + kx * across.dilation;
          is_inside ? fold_taps<kFold, kTaps, kStride, false>(results[0], weights, first, step, in.width, read)
                    : fold_taps<kFold, kTaps, kStride, true>(results[0], weights, first, step, in.width, read);
        }
      }
      if constexpr (kFold == Fold::Mean) {
        unrolled<kTileWidth>([&](size_t i) HWY_ATTR {
          results[0][i] = hn::Mul(results[0][i], splat(task.row_factors[y] * task.column_factors[x + i]));
        });
      }
      finish(results, task.sink, {(y * out.width + x) * out.block, 1, std::min(kTileWidth, out.width - x), 0, out.block}, task.lanes);
    }
  }
}

template <Fold kFold>
void slide_any(const Sliding& sliding, const Task& task) {
  const auto has = [&](size_t kernel, size_t stride) {
    return sliding.across.kernel == kernel && sliding.across.stride == stride && sliding.across.dilation == 1 &&
           task.lanes.stored == kLanes;
  };
  if (has(3, 1)) return slide<kFold, 3, 1>(sliding, task);
  if (has(3, 2)) return slide<kFold, 3, 2>(sliding, task);
  if (has(5, 1)) return slide<kFold, 5, 1>(sliding, task);
  if constexpr (kFold == Fold::Weighted) {
    if (has(5, 2)) return slide<kFold, 5, 2>(sliding, task);
    if (has(7, 1)) return slide<kFold, 7, 1>(sliding, task);
  }
  slide<kFold, 1, 1>(sliding, task);
}

void run_task(const Sliding& sliding, const Task& task) {
  switch (task.fold) {
    case Fold::Weighted:
      return slide_any<Fold::Weighted>(sliding, task);
    case Fold::Max:
      return slide_any<Fold::Max>(sliding, task);
    case Fold::Mean:
      return slide_any<Fold::Mean>(sliding, task);
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(run_task);

void channelwise::run(const Sliding& sliding, const Task& task) { HWY_DYNAMIC_DISPATCH(run_task)(sliding, task); }

}  // namespace graphopt::cpu
#endif
