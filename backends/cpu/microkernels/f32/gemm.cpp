#include "cpu/microkernels/f32/gemm.h"

#include <algorithm>
#include <utility>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/f32/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr float kZeros[kRegisters.panel_vectors * kLanes] = {};

/// Tiles of one height, one below the other, times one panel.
struct Stack {
  const float* left;
  const uint32_t* rows;
  std::span<const uint32_t> columns;
  const float* panel;
  gemm::Start start;
  DirectSink sink;
  size_t offset;
  size_t row_step;
  size_t vector_step;

  /// The next panel, which may be in main memory, is asked for evenly while this one is multiplied.
  uintptr_t ahead;
  size_t ahead_step;
};

/// Leaves `stack` at the rows that follow.
template <size_t kRows, size_t kVectors, size_t kColumns>
HWY_FLATTEN void multiply_tiles(Stack& stack, size_t tiles) {
  constexpr size_t kPrefetches = std::max<size_t>(1, kColumns * kVectors * sizeof(Vector) / kLineBytes / 3);
  constexpr size_t kSums = kRows * kVectors;
  for (; tiles > 0; --tiles) {
    const float* rows[kRows];
    unrolled<kRows>([&](size_t i) { rows[i] = stack.left + stack.rows[i]; });
    Register sums[kSums];
    if (const size_t step = stack.start.row_step; HWY_UNLIKELY(step > 0)) {
      unrolled<kSums>([&](size_t i) HWY_ATTR {
        sums[i] = bare(hn::LoadU(kFloats, stack.start.data + i / kVectors * step + i % kVectors * kLanes));
      });
      stack.start.data += kRows * step;
    } else {
      unrolled<kSums>([&](size_t i) HWY_ATTR {
        sums[i] = bare(hn::LoadU(kFloats, stack.start.data + i % kVectors * kLanes));
      });
    }
    if (stack.sink.addend != nullptr) {
      unrolled<kSums>([&](size_t i) {
        if (i / kVectors * sizeof(Vector) % kLineBytes == 0)
          prefetch(stack.sink.addend + stack.offset + i / kVectors * stack.row_step +
                   i % kVectors * stack.vector_step);
      });
    }

    const float* panel = stack.panel;
    const uint32_t* column = stack.columns.data();
    const uint32_t* end = column + stack.columns.size();
    uintptr_t ahead = stack.ahead;
    do {
      const size_t first = *column;
      unrolled<kPrefetches>([&](size_t i) { prefetch(ahead + i * kLineBytes); });
      ahead += stack.ahead_step;
      if constexpr (kColumns > 1) {
        // Where channels lie in blocks, each block is a stream of its own: too many for the processor to
        // follow.
        const size_t spread = kLanes > kColumns ? first % kLanes * (kRows - 1) : 0;
        const auto below = reinterpret_cast<uintptr_t>(rows[0]) + (first + spread) * sizeof(float);
        unrolled<(kRows + 1) / 2>(
            [&](size_t i) { prefetch(below + 2 * kRows * sizeof(Vector) + i * kLineBytes); });
      }
      unrolled<kColumns>([&](size_t k) HWY_ATTR {
        Register weights[kVectors];
        unrolled<kVectors>([&](size_t v) HWY_ATTR {
          weights[v] = bare(hn::Load(kFloats, panel + (k * kVectors + v) * kLanes));
        });
        unrolled<kRows>([&](size_t i) HWY_ATTR {
          const Register factor = bare(splat(rows[i][first + k]));
          unrolled<kVectors>([&](size_t v) HWY_ATTR {
            sums[i * kVectors + v] = accumulate(sums[i * kVectors + v], factor, weights[v]);
          });
        });
      });
      panel += kColumns * kVectors * kLanes;
    } while (++column != end);

    stack.ahead = ahead;
    stack.rows += kRows;
    const size_t offset = std::exchange(stack.offset, stack.offset + kRows * stack.row_step);
    stack.sink.write<kVectors>(sums, offset, stack.row_step, stack.vector_step);
  }
}

using TileLoop = void (*)(Stack&, size_t);

TileLoop tile_loop(size_t rows, size_t vectors, bool is_chunked) {
  TileLoop loop = nullptr;
  with_constant<1, kRegisters.panel_vectors>(vectors, [&](auto width) {
    constexpr size_t kVectors = decltype(width)::value;
    with_constant<1, kRegisters.tile_rows(kVectors)>(rows, [&](auto height) {
      loop =
          is_chunked ? multiply_tiles<height, kVectors, gemm::kChunk> : multiply_tiles<height, kVectors, 1>;
    });
  });
  return loop;
}

/// Tiles differ by one row at most, so that none is too short to keep the multipliers busy.
struct Heights {
  Heights(const gemm::Left& left, size_t vectors)
      : tiles(hwy::DivCeil(left.rows.size(), kRegisters.tile_rows(vectors))),
        taller(left.rows.size() % tiles),
        usual(tile_loop(left.rows.size() / tiles, vectors, left.is_chunked)),
        tall(taller > 0 ? tile_loop(left.rows.size() / tiles + 1, vectors, left.is_chunked) : nullptr) {}

  void multiply(Stack& stack, size_t first, size_t end) const {
    const size_t middle = std::clamp(taller, first, end);
    if (middle > first) tall(stack, middle - first);
    if (end > middle) usual(stack, end - middle);
  }

  size_t tiles;
  size_t taller;
  TileLoop usual;
  TileLoop tall;
};

/// For an epilogue that needs the registers for itself: a few tiles at a time wait for it in a buffer.
void multiply_and_drain(Stack& stack, const Heights& heights, const gemm::Result& result, size_t vectors) {
  const Lanes last = result.last;
  constexpr size_t kTiles = 6;
  constexpr size_t kPitch = kTiles * kRegisters.tile_rows(1);
  Register buffer[kRegisters.panel_vectors * kPitch];
  size_t offset = stack.offset;
  stack.sink = DirectSink({reinterpret_cast<float*>(buffer)});
  stack.row_step = kLanes;
  stack.vector_step = kPitch * kLanes;
  for (size_t tile = 0; tile < heights.tiles; tile += kTiles) {
    stack.offset = 0;
    heights.multiply(stack, tile, std::min(tile + kTiles, heights.tiles));
    const size_t rows = stack.offset / kLanes;
    const size_t whole = last.real == kLanes ? vectors : vectors - 1;
    drain(buffer, kPitch, result.sink, {offset, whole, rows, result.vector_step, result.row_step},
          {kLanes, kLanes});
    if (whole < vectors)
      drain(buffer + whole * kPitch, kPitch, result.sink,
            {offset + whole * result.vector_step, 1, rows, 0, result.row_step}, last);
    offset += rows * result.row_step;
  }
}

void multiply_series(const gemm::Product& product) {
  const auto& [left, right, start, result, series] = product;
  const Heights heights(left, right.vectors);
  const size_t column_floats = (left.is_chunked ? gemm::kChunk : 1) * right.vectors * kLanes;
  const size_t panel_floats = left.columns.size() * column_floats;
  const size_t ahead_step = hwy::DivCeil(column_floats * sizeof(float), std::max<size_t>(heights.tiles, 2));
  const bool is_direct = DirectSink::serves(result.sink, result.last);
  const float* panel = right.data;
  for (size_t i = 0; i < series.count; ++i) {
    for (size_t j = 0; j < series.panels; ++j, panel += panel_floats) {
      Stack stack{left.data + i * series.left_step,
                  left.rows.data(),
                  left.columns,
                  panel,
                  start.data != nullptr ? start : gemm::Start{kZeros},
                  DirectSink(result.sink),
                  i * series.result_step + j * right.vectors * result.vector_step,
                  result.row_step,
                  result.vector_step,
                  reinterpret_cast<uintptr_t>(panel + panel_floats),
                  ahead_step};
      is_direct ? heights.multiply(stack, 0, heights.tiles)
                : multiply_and_drain(stack, heights, result, right.vectors);
    }
  }
}

void pack_panel(const gemm::Strip& strip, float* panel) {
  const auto [data, row_step, rows, columns] = strip;
  for (size_t row = 0; row < rows; ++row) {
    for_each_vector(columns, [&, from = data + row * row_step](size_t i, size_t count) HWY_ATTR {
      hn::Store(load(from + i, count), kFloats, std::exchange(panel, panel + kLanes));
    });
  }
}

void scale_panel(const gemm::Right& right, std::span<const float> factors, float* scaled) {
  const size_t width = right.vectors * kLanes;
  const float* panel = right.data;
  for (const float factor : factors) {
    for (size_t i = 0; i < width; i += kLanes)
      hn::Store(hn::Mul(hn::Load(kFloats, panel + i), splat(factor)), kFloats, scaled + i);
    panel += width;
    scaled += width;
  }
}

gemm::Registers registers_of_target() { return kRegisters; }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(registers_of_target);
HWY_EXPORT(multiply_series);
HWY_EXPORT(pack_panel);
HWY_EXPORT(scale_panel);

gemm::Registers gemm::registers() { return HWY_DYNAMIC_DISPATCH(registers_of_target)(); }

void gemm::multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_series)(product); }

void gemm::pack(const Strip& strip, float* panel) { HWY_DYNAMIC_DISPATCH(pack_panel)(strip, panel); }

void gemm::scale(const Right& right, std::span<const float> factors, float* scaled) {
  HWY_DYNAMIC_DISPATCH(scale_panel)(right, factors, scaled);
}

}  // namespace graphopt::cpu
#endif
