#include "cpu/microkernels/f32/depthwise_pooling.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/depthwise_pooling.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using channelwise::kTileWidth;
using channelwise::Reduce;
using channelwise::Task;

constexpr size_t kTotals = 4;

/// A window of any width is taken in pieces of so many taps, and then tap by tap.
constexpr size_t kPiece = 4;

/// Reduces kTaps neighbouring taps into a tile's results, and reads each pixel once. Pixel number i exists if
/// bit i of `inside` is set. For Reduce::Max the pixels are also added to `totals`, which shows a NaN far
/// more cheaply than a maximum that keeps one.
template <Reduce kReduce, size_t kTaps, size_t kStride>
HWY_INLINE void reduce_taps(Register (&results)[kTileWidth], Register (&totals)[kTotals],
                            const float* weights, uint32_t inside, const auto& read) {
  Register factors[kTaps];
  if constexpr (kReduce == Reduce::Weighted) {
    unrolled<kTaps>([&](size_t tap)
                        HWY_ATTR { factors[tap] = bare(hn::Load(kFloats, weights + tap * kLanes)); });
  }
  unrolled<(kTileWidth - 1) * kStride + kTaps>([&](size_t i) HWY_ATTR {
    if (HWY_UNLIKELY((inside >> i & 1) == 0)) return;
    const Register pixel = bare(read(i));
    if constexpr (kReduce == Reduce::Max) totals[i % kTotals] += pixel;
    unrolled<kTaps>([&](size_t tap) HWY_ATTR {
      if (i < tap || (i - tap) % kStride != 0 || (i - tap) / kStride >= kTileWidth) return;
      Register& result = results[(i - tap) / kStride];
      if constexpr (kReduce == Reduce::Weighted) {
        result = accumulate(result, pixel, factors[tap]);
      } else if constexpr (kReduce == Reduce::MaxWithNaN) {
        result = bare(maximum(Vector{result}, Vector{pixel}));
      } else {
        result = kReduce == Reduce::Max ? bare(hn::Max(Vector{result}, Vector{pixel})) : result + pixel;
      }
    });
  });
}

/// Bit i is set if first + i * step is below `width`. Before the row it wraps around, and so is not.
HWY_INLINE uint32_t pixels_inside(size_t first, size_t step, size_t count, size_t width) {
  const auto below = [&](size_t position) {
    const auto distance = static_cast<size_t>(std::max<int64_t>(static_cast<int64_t>(position - first), 0));
    return (uint32_t{1} << std::min(hwy::DivCeil(distance, step), count)) - 1;
  };
  return below(width) & ~below(0);
}

/// Some whole tiles of neighbouring rows, for an epilogue that begins at their first result.
struct Patch {
  size_t top;
  size_t bottom;
  size_t left;
  size_t right;
  InlineEpilogue epilogue;
  size_t row_step;
  size_t pixel_step;
};

/// With one tap at a time it takes any window, and vectors that are only partly in memory. `kIsBlocked` says
/// that pixels are a vector apart. Returns false if it has lost a NaN, or may have.
template <Reduce kReduce, size_t kTaps, size_t kStride, bool kIsBlocked>
HWY_FLATTEN bool slide_over(const Sliding& sliding, const Task& task, const Patch& patch) {
  constexpr bool kIsGeneral = kTaps == 1;
  const auto [in, out, down, across] = sliding;
  const size_t width = kIsGeneral || kTaps == kPiece ? across.kernel : kTaps;
  const size_t pixel_bytes = (kIsBlocked ? kLanes : in.block) * sizeof(float);
  const size_t row_bytes = down.dilation * in.width * pixel_bytes;
  // A dilated window is an undilated one over every so many pixels, and a tile takes only those.
  const size_t spacing = kIsGeneral || kIsBlocked ? 1 : across.dilation;
  const size_t step = kIsGeneral ? across.stride : spacing;
  const Register start = bare(kReduce == Reduce::Weighted ? hn::LoadU(kFloats, task.bias)
                                                          : splat(kReduce == Reduce::Mean ? 0 : -INFINITY));
  Register totals[kTotals] = {};

  for (size_t y = patch.top; y < patch.bottom; ++y) {
    size_t first_tap = 0;
    size_t end_tap = down.kernel;
    while (first_tap < end_tap && down.start(y) + first_tap * down.dilation >= in.height) ++first_tap;
    while (first_tap < end_tap && down.start(y) + (end_tap - 1) * down.dilation >= in.height) --end_tap;
    // A number, as a tile may begin before the tensor does.
    const uintptr_t top = reinterpret_cast<uintptr_t>(task.input) +
                          (down.start(y) + first_tap * down.dilation) * in.width * pixel_bytes;

    for (size_t x = patch.left, phase = 0; x < patch.right; ++x) {
      Register results[kTileWidth];
      unrolled<kTileWidth>([&](size_t i) HWY_ATTR { results[i] = start; });
      const auto reduce_columns = [&]<size_t kCount>(size_t kx,
                                                     std::integral_constant<size_t, kCount>) HWY_ATTR {
        constexpr size_t kReach = (kTileWidth - 1) * kStride + kCount;
        const size_t first = across.start(x) + kx * across.dilation;
        const auto reduce_rows = [&](uint32_t inside) HWY_ATTR {
          uintptr_t row = top + first * pixel_bytes;
          for (size_t ky = first_tap; ky < end_tap; ++ky, row += row_bytes) {
            const float* weights =
                kReduce == Reduce::Weighted ? task.weights + (ky * width + kx) * kLanes : nullptr;
            reduce_taps<kReduce, kCount, kStride>(results, totals, weights, inside, [&](size_t i) HWY_ATTR {
              // NOLINTNEXTLINE(performance-no-int-to-ptr)
              return load(reinterpret_cast<const float*>(row + i * step * pixel_bytes),
                          kIsGeneral ? task.lanes.stored : kLanes);
            });
          }
        };
        const bool is_inside = !kIsGeneral && first < in.width && first + (kReach - 1) * step < in.width;
        is_inside ? reduce_rows((1U << kReach) - 1)
                  : reduce_rows(pixels_inside(first, step, kReach, in.width));
      };
      size_t kx = 0;
      for (; kx + kTaps <= width; kx += kTaps) reduce_columns(kx, std::integral_constant<size_t, kTaps>());
      if constexpr (kTaps == kPiece) {
        for (; kx < width; ++kx) reduce_columns(kx, std::integral_constant<size_t, 1>());
      }
      if constexpr (kReduce == Reduce::Mean) {
        unrolled<kTileWidth>([&](size_t i)
                                 HWY_ATTR { results[i] /= task.row_counts[y] * task.column_counts[x + i]; });
      }
      const size_t pixel_step = kIsBlocked ? kLanes : patch.pixel_step;
      const size_t offset = (y - patch.top) * patch.row_step + (x - patch.left) * pixel_step;
      x + (kTileWidth - 1) * spacing < patch.right
          ? patch.epilogue.write<1>(results, offset, spacing * pixel_step, 0)
          : patch.epilogue.write<1>(results, offset, spacing * pixel_step, 0,
                                    hwy::DivCeil(patch.right - x, spacing));
      if (++phase < spacing) continue;
      phase = 0;
      x += (kTileWidth - 1) * spacing;
    }
  }
  return hn::AllFalse(kFloats, hn::IsNaN(Vector{totals[0] + totals[1] + totals[2] + totals[3]}));
}

template <Reduce kReduce, size_t kTaps, size_t kStride>
bool slide(const Sliding& sliding, const Task& task) {
  const Images& out = sliding.output;
  const bool is_blocked =
      sliding.input.block == kLanes && out.block == kLanes && sliding.across.dilation == 1;
  const auto over =
      is_blocked ? slide_over<kReduce, kTaps, kStride, true> : slide_over<kReduce, kTaps, kStride, false>;
  if (InlineEpilogue::serves(task.epilogue, task.lanes)) {
    return over(sliding, task,
                {0, out.height, 0, out.width, InlineEpilogue(task.epilogue), out.row_floats(), out.block});
  }
  constexpr size_t kBuffered = 16 * kTileWidth;
  Register buffer[kBuffered];
  bool is_right = true;
  const size_t rows = std::max<size_t>(kBuffered / out.width, 1);
  for (size_t top = 0; top < out.height; top += rows) {
    const size_t height = std::min(rows, out.height - top);
    for (size_t left = 0; left < out.width; left += kBuffered) {
      const size_t width = std::min(kBuffered, out.width - left);
      is_right &= over(sliding, task,
                       {top, top + height, left, left + width,
                        InlineEpilogue({reinterpret_cast<float*>(buffer)}), width * kLanes, kLanes});
      apply_epilogue(buffer, 0, task.epilogue,
                     {(top * out.width + left) * out.block, 1, height * width, 0, out.block}, task.lanes);
    }
  }
  return is_right;
}

template <Reduce kReduce>
bool slide_any(const Sliding& sliding, const Task& task) {
  const auto has = [&](size_t kernel, size_t stride) {
    return sliding.across.kernel == kernel && sliding.across.stride == stride &&
           (sliding.across.dilation == 1 || (stride == 1 && kReduce == Reduce::Weighted)) &&
           task.lanes.stored == kLanes;
  };
  if (has(3, 1)) return slide<kReduce, 3, 1>(sliding, task);
  if (has(3, 2)) return slide<kReduce, 3, 2>(sliding, task);
  if (has(5, 1)) return slide<kReduce, 5, 1>(sliding, task);
  if constexpr (kReduce == Reduce::Weighted) {
    if (has(5, 2)) return slide<kReduce, 5, 2>(sliding, task);
    if (has(7, 1)) return slide<kReduce, 7, 1>(sliding, task);
    if (has(sliding.across.kernel, 1)) return slide<kReduce, kPiece, 1>(sliding, task);
  }
  return slide<kReduce, 1, 1>(sliding, task);
}

void run_task(const Sliding& sliding, const Task& task) {
  if (task.reduce == Reduce::Weighted) {
    slide_any<Reduce::Weighted>(sliding, task);
  } else if (task.reduce == Reduce::Mean) {
    slide_any<Reduce::Mean>(sliding, task);
  } else if (!slide_any<Reduce::Max>(sliding, task)) {
    slide<Reduce::MaxWithNaN, 1, 1>(sliding, task);
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(run_task);

void channelwise::run(const Sliding& sliding, const Task& task) {
  HWY_DYNAMIC_DISPATCH(run_task)(sliding, task);
}

}  // namespace graphopt::cpu
#endif
