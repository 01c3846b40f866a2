#include "cpu/microkernels/f32/gemm.h"

#include <algorithm>
#include <utility>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr float kZeros[kRegisters.panel_vectors * kLanes] = {};

/// The position in a column of register tiles, which are multiplied by one panel.
struct Cursor {
  const float* a;
  const uint32_t* rows;
  std::span<const uint32_t> columns;
  const float* panel;
  gemm::Start start;
  InlineEpilogue epilogue;
  size_t offset;
  size_t row_step;
  size_t vector_step;

  /// The next panel, which may be in DRAM, is prefetched evenly while this one is multiplied.
  uintptr_t ahead;
  size_t ahead_step;
};

/// Advances `cursor` past these tiles.
template <size_t kRows, size_t kVectors, size_t kColumns>
HWY_FLATTEN void multiply_tiles(Cursor& cursor, size_t tiles) {
  constexpr size_t kPrefetches =
      std::max<size_t>(1, kColumns * kVectors * sizeof(Vector) / kLineBytes / (kVectors == 2 ? 2 : 3));
  constexpr size_t kSums = kRows * kVectors;
  for (; tiles > 0; --tiles) {
    const float* rows[kRows];
    unrolled<kRows>([&](size_t i) { rows[i] = cursor.a + cursor.rows[i]; });
    Register sums[kSums];
    if (const size_t step = cursor.start.row_step; HWY_UNLIKELY(step > 0)) {
      unrolled<kSums>([&](size_t i) HWY_ATTR {
        sums[i] = bare(hn::LoadU(kFloats, cursor.start.data + i / kVectors * step + i % kVectors * kLanes));
      });
      cursor.start.data += kRows * step;
    } else {
      unrolled<kSums>([&](size_t i) HWY_ATTR {
        sums[i] = bare(hn::LoadU(kFloats, cursor.start.data + i % kVectors * kLanes));
      });
    }
    if (cursor.epilogue.residual != nullptr) {
      unrolled<kSums>([&](size_t i) {
        if (i / kVectors * sizeof(Vector) % kLineBytes == 0)
          prefetch(cursor.epilogue.residual + cursor.offset + i / kVectors * cursor.row_step +
                   i % kVectors * cursor.vector_step);
      });
    }

    const float* panel = cursor.panel;
    const uint32_t* column = cursor.columns.data();
    const uint32_t* end = column + cursor.columns.size();
    uintptr_t ahead = cursor.ahead;
    do {
      const size_t first = *column;
      unrolled<kPrefetches>([&](size_t i) { prefetch(ahead + i * kLineBytes); });
      ahead += cursor.ahead_step;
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

    cursor.ahead = ahead;
    cursor.rows += kRows;
    const size_t offset = std::exchange(cursor.offset, cursor.offset + kRows * cursor.row_step);
    cursor.epilogue.write<kVectors>(sums, offset, cursor.row_step, cursor.vector_step);
  }
}

using TileLoop = void (*)(Cursor&, size_t);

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

/// Tiles differ by one row at most, so that none is too short to keep the FMA units busy.
struct Heights {
  Heights(const gemm::MatrixA& a, size_t vectors)
      : tiles(hwy::DivCeil(a.rows.size(), kRegisters.tile_rows(vectors))),
        taller(a.rows.size() % tiles),
        usual(tile_loop(a.rows.size() / tiles, vectors, a.is_chunked)),
        tall(taller > 0 ? tile_loop(a.rows.size() / tiles + 1, vectors, a.is_chunked) : nullptr) {}

  void multiply(Cursor& cursor, size_t first, size_t end) const {
    const size_t middle = std::clamp(taller, first, end);
    if (middle > first) tall(cursor, middle - first);
    if (end > middle) usual(cursor, end - middle);
  }

  size_t tiles;
  size_t taller;
  TileLoop usual;
  TileLoop tall;
};

/// For an epilogue that is not inlined: a few tiles at a time go through a buffer.
void multiply_buffered(Cursor& cursor, const Heights& heights, const gemm::Result& result, size_t vectors) {
  const Lanes last = result.last;
  constexpr size_t kTiles = 6;
  constexpr size_t kPitch = kTiles * kRegisters.tile_rows(1);
  Register buffer[kRegisters.panel_vectors * kPitch];
  size_t offset = cursor.offset;
  cursor.epilogue = InlineEpilogue({reinterpret_cast<float*>(buffer)});
  cursor.row_step = kLanes;
  cursor.vector_step = kPitch * kLanes;
  for (size_t tile = 0; tile < heights.tiles; tile += kTiles) {
    cursor.offset = 0;
    heights.multiply(cursor, tile, std::min(tile + kTiles, heights.tiles));
    const size_t rows = cursor.offset / kLanes;
    const size_t whole = last.real == kLanes ? vectors : vectors - 1;
    apply_epilogue(buffer, kPitch, result.epilogue,
                   {offset, whole, rows, result.vector_step, result.row_step}, {kLanes, kLanes});
    if (whole < vectors)
      apply_epilogue(buffer + whole * kPitch, kPitch, result.epilogue,
                     {offset + whole * result.vector_step, 1, rows, 0, result.row_step}, last);
    offset += rows * result.row_step;
  }
}

void multiply_series(const gemm::Args& args) {
  const auto& [a, b, start, result, series] = args;
  const Heights heights(a, b.vectors);
  const size_t column_floats = (a.is_chunked ? gemm::kChunk : 1) * b.vectors * kLanes;
  const size_t panel_floats = a.columns.size() * column_floats;
  const size_t ahead_step = hwy::DivCeil(column_floats * sizeof(float), std::max<size_t>(heights.tiles, 2));
  const bool is_direct = InlineEpilogue::serves(result.epilogue, result.last);
  const float* panel = b.data;
  for (size_t i = 0; i < series.count; ++i) {
    for (size_t j = 0; j < series.panels; ++j, panel += panel_floats) {
      Cursor cursor{a.data + i * series.a_step,
                    a.rows.data(),
                    a.columns,
                    panel,
                    start.data != nullptr ? start : gemm::Start{kZeros},
                    InlineEpilogue(result.epilogue),
                    i * series.result_step + j * b.vectors * result.vector_step,
                    result.row_step,
                    result.vector_step,
                    reinterpret_cast<uintptr_t>(panel + panel_floats),
                    ahead_step};
      is_direct ? heights.multiply(cursor, 0, heights.tiles)
                : multiply_buffered(cursor, heights, result, b.vectors);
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

void scale_panel(const gemm::PanelB& b, std::span<const float> factors, float* scaled) {
  const size_t width = b.vectors * kLanes;
  const float* panel = b.data;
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

void gemm::multiply(const Args& args) { HWY_DYNAMIC_DISPATCH(multiply_series)(args); }

void gemm::pack(const Strip& strip, float* panel) { HWY_DYNAMIC_DISPATCH(pack_panel)(strip, panel); }

void gemm::scale(const PanelB& b, std::span<const float> factors, float* scaled) {
  HWY_DYNAMIC_DISPATCH(scale_panel)(b, factors, scaled);
}

}  // namespace graphopt::cpu
#endif
