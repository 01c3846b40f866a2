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

/// Folds kTaps neighbouring taps into a tile's results, and reads each pixel once. Pixel number i exists if
/// bit i of `inside` is set.
template <Fold kFold, size_t kTaps, size_t kStride>
HWY_INLINE void fold_taps(Register (&results)[kTileWidth], const float* weights, uint32_t inside, const auto& read) {
  Register factors[kTaps];
  if constexpr (kFold == Fold::Weighted) {
    unrolled<kTaps>([&](size_t tap) HWY_ATTR { factors[tap] = bare(hn::Load(kFloats, weights + tap * kLanes)); });
  }
  unrolled<(kTileWidth - 1) * kStride + kTaps>([&](size_t i) HWY_ATTR {
    if (HWY_UNLIKELY((inside >> i & 1) == 0)) return;
    const Register pixel = bare(read(i));
    unrolled<kTaps>([&](size_t tap) HWY_ATTR {
      if (i < tap || (i - tap) % kStride != 0 || (i - tap) / kStride >= kTileWidth) return;
      Register& result = results[(i - tap) / kStride];
      if constexpr (kFold == Fold::Weighted) {
        result = accumulate(result, pixel, factors[tap]);
      } else {
        result = kFold == Fold::Max ? bare(hn::Max(Vector{result}, Vector{pixel})) : result + pixel;
      }
    });
  });
}

/// Bit i is set if first + i * step is below `width`. Before the row it wraps around, and so is not.
HWY_INLINE uint32_t pixels_inside(size_t first, size_t step, size_t count, size_t width) {
  uint32_t inside = 0;
  for (size_t i = 0; i < count; ++i) inside |= (first + i * step < width ? 1U : 0U) << i;
  return inside;
}

/// A strip of tiles, one below the other, with an epilogue that suits a DirectSink.
struct Strip {
  size_t x;
  size_t first_row;
  size_t end_row;
  DirectSink sink;
  size_t offset;
  size_t row_step;
  size_t pixel_step;
};

/// With one tap at a time it takes any window, and vectors that are only partly in memory. `kIsBlocked` says
/// that pixels are a vector apart.
template <Fold kFold, size_t kTaps, size_t kStride, bool kIsBlocked>
HWY_FLATTEN void slide_strip(const Sliding& sliding, const Task& task, const Strip& strip) {
  constexpr bool kIsGeneral = kTaps == 1;
  constexpr size_t kReach = (kTileWidth - 1) * kStride + kTaps;
  const auto [in, out, down, across] = sliding;
  const size_t block = kIsBlocked ? kLanes : in.block;
  const size_t step = kIsGeneral ? across.stride : 1;
  const size_t left = across.start(strip.x);
  const size_t count = std::min(kTileWidth, out.width - strip.x);
  const uint32_t inside = pixels_inside(left, step, kReach, in.width);
  const Register start = bare(kFold == Fold::Weighted ? hn::LoadU(kFloats, task.bias) : splat(kFold == Fold::Max ? -INFINITY : 0));

  for (size_t y = strip.first_row, offset = strip.offset; y < strip.end_row; ++y, offset += strip.row_step) {
    Register results[kTileWidth];
    unrolled<kTileWidth>([&](size_t i) HWY_ATTR { results[i] = start; });
    for (size_t ky = 0, row = down.start(y); ky < down.kernel; ++ky, row += down.dilation) {
      if (row >= in.height) continue;
      for (size_t kx = 0; kx < (kIsGeneral ? across.kernel : 1); ++kx) {
        const size_t first = left + kx * across.dilation;
        const auto address = reinterpret_cast<uintptr_t>(task.input) + ((row - task.first_input_row) * in.width + first) * block * sizeof(float);
        const auto read = [&](size_t i) HWY_ATTR {
          // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer to the first pixel could lie outside the tensor.
          return load(reinterpret_cast<const float*>(address + i * step * block * sizeof(float)), kIsGeneral ? task.lanes.stored : kLanes);
        };
        const float* weights = kFold == Fold::Weighted ? task.weights + (ky * across.kernel + kx) * kLanes : nullptr;
        fold_taps<kFold, kTaps, kStride>(results, weights, kx == 0 ? inside : pixels_inside(first, step, kReach, in.width), read);
      }
    }
    if constexpr (kFold == Fold::Mean) {
      unrolled<kTileWidth>([&](size_t i) HWY_ATTR { results[i] *= task.row_factors[y] * task.column_factors[strip.x + i]; });
    }
    strip.sink.write(results, [&](size_t i) { return offset + i * (kIsBlocked ? kLanes : strip.pixel_step); }, count);
  }
}

template <Fold kFold, size_t kTaps, size_t kStride>
void slide(const Sliding& sliding, const Task& task) {
  constexpr size_t kRows = 8;  // Few enough that their input stays in the first-level cache.
  const Images& out = sliding.output;
  const auto slide_one = out.block == kLanes ? slide_strip<kFold, kTaps, kStride, true> : slide_strip<kFold, kTaps, kStride, false>;
  const bool is_direct = DirectSink::serves(task.sink, task.lanes);
  for (size_t y = task.first_row; y < task.end_row; y += kRows) {
    const size_t end = std::min(y + kRows, task.end_row);
    for (size_t x = 0; x < out.width; x += kTileWidth) {
      const size_t offset = (y * out.width + x) * out.block;
      if (is_direct) {
        slide_one(sliding, task, {x, y, end, DirectSink(task.sink), offset, out.row_floats(), out.block});
        continue;
      }
      Register buffer[kRows * kTileWidth];
      slide_one(sliding, task, {x, y, end, DirectSink({reinterpret_cast<float*>(buffer)}), 0, kTileWidth * kLanes, kLanes});
      drain(buffer, kTileWidth, task.sink, {offset, end - y, std::min(kTileWidth, out.width - x), out.row_floats(), out.block}, task.lanes);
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
