#include "cpu/vector/gemm.h"

#include <algorithm>

#include "cpu/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

// The sums, a row of the panel and one broadcast must fit the registers: 32 with AVX-512 and NEON, else 16.
constexpr gemm::Registers kRegisters =
    kLanes == 16 || HWY_ARCH_ARM_A64 ? gemm::Registers{kLanes, 24, 4, 4} : gemm::Registers{kLanes, 12, 2, 3};
constexpr size_t kLineBytes = 64;
constexpr float kZeros[kRegisters.widest_panel * kLanes] = {};

/// The place within a series of products.
struct Cursor {
  const float* left;
  const float* right;
  size_t result;
  size_t row;

  /// The next panel, which may be in main memory, is asked for evenly while this one is multiplied.
  uintptr_t ahead;
  size_t ahead_step;
};

template <size_t kRows, size_t kVectors, size_t kColumns>
HWY_FLATTEN void multiply_tiles(const gemm::Product& product, Cursor& cursor, size_t tiles) {
  constexpr size_t kPrefetches = std::max<size_t>(1, kColumns * kVectors * sizeof(Vector) / kLineBytes / 2);
  const gemm::Result& result = product.result;
  for (; tiles > 0; --tiles, cursor.row += kRows) {
    const Placement place{cursor.result + cursor.row * result.row_step, kVectors, kRows, result.vector_step, result.row_step};
    const float* rows[kRows];
    Vector sums[kVectors][kRows];
    unrolled<kRows>([&](size_t i) HWY_ATTR {
      rows[i] = cursor.left + product.left.rows[cursor.row + i];
      const float* start = product.start.data != nullptr ? product.start.data + (cursor.row + i) * product.start.row_step : kZeros;
      unrolled<kVectors>([&](size_t v) HWY_ATTR { sums[v][i] = hn::LoadU(kFloats, start + v * kLanes); });
    });

    const float* panel = cursor.right;
    const uint32_t* column = product.left.columns.data();
    const uint32_t* end = column + product.left.columns.size();
    uintptr_t ahead = cursor.ahead;
    do {
      const size_t first = *column;
      unrolled<kPrefetches>([&](size_t i) { prefetch(ahead + i * kLineBytes); });
      ahead += cursor.ahead_step;
      unrolled<kColumns>([&](size_t k) HWY_ATTR {
        Vector weights[kVectors];
        unrolled<kVectors>([&](size_t v) HWY_ATTR { weights[v] = hn::Load(kFloats, panel + (k * kVectors + v) * kLanes); });
        unrolled<kRows>([&](size_t i) HWY_ATTR {
          const Vector factor = splat(rows[i][first + k]);
          unrolled<kVectors>([&](size_t v) HWY_ATTR { sums[v][i] = hn::MulAdd(factor, weights[v], sums[v][i]); });
        });
      });
      panel += kColumns * kVectors * kLanes;
    } while (++column != end);
    cursor.ahead = ahead;
    finish(sums, result.sink, place, result.last);
  }
}

using TileLoop = void (*)(const gemm::Product&, Cursor&, size_t);

TileLoop tile_loop(size_t rows, size_t vectors, bool is_chunked) {
  TileLoop loop = nullptr;
  with_constant<1, kRegisters.widest_panel>(vectors, [&](auto width) {
    constexpr size_t kVectors = decltype(width)::value;
    with_constant<1, kRegisters.tile_rows(kVectors)>(rows, [&](auto height) {
      loop = is_chunked ? multiply_tiles<height, kVectors, gemm::kChunk> : multiply_tiles<height, kVectors, 1>;
    });
  });
  return loop;
}

void multiply_series(const gemm::Product& product) {
  const auto& [left, right, start, result, series] = product;
  // Tiles differ by one row at most, so that none is too short to keep the multipliers busy.
  const size_t tiles = hwy::DivCeil(left.rows.size(), kRegisters.tile_rows(right.vectors));
  const size_t height = left.rows.size() / tiles;
  const size_t taller = left.rows.size() % tiles;
  const TileLoop usual = tile_loop(height, right.vectors, left.is_chunked);
  const TileLoop tall = taller > 0 ? tile_loop(height + 1, right.vectors, left.is_chunked) : nullptr;

  const size_t column_floats = (left.is_chunked ? gemm::kChunk : 1) * right.vectors * kLanes;
  const size_t panel_floats = left.columns.size() * column_floats;
  const size_t ahead_step = hwy::DivCeil(column_floats * sizeof(float), std::max<size_t>(tiles, 2));
  const float* panel = right.data;
  for (size_t i = 0; i < series.count; ++i) {
    for (size_t j = 0; j < series.panels; ++j, panel += panel_floats) {
    Cursor cursor{left.data + i * series.left_step, panel, i * series.result_step + j * right.vectors * result.vector_step, 0,
                  reinterpret_cast<uintptr_t>(panel + panel_floats), ahead_step};
    if (taller > 0) tall(product, cursor, taller);
    usual(product, cursor, tiles - taller);
    }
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

gemm::Registers gemm::registers() { return HWY_DYNAMIC_DISPATCH(registers_of_target)(); }

void gemm::multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_series)(product); }

}  // namespace graphopt::cpu
#endif
