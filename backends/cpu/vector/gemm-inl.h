// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_VECTOR_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_VECTOR_GEMM_INL_H
#undef GRAPHOPT_CPU_VECTOR_GEMM_INL_H
#else
#define GRAPHOPT_CPU_VECTOR_GEMM_INL_H
#endif

#include <hwy/cache_control.h>

#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

// The sums, a row of the panel and one broadcast must fit the registers: 32 with AVX-512 and NEON, else 16.
inline constexpr size_t kTileRows = 6;
inline constexpr size_t kPanelVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// C = A * B, for a B that is packed as one panel: `depth` rows of `vectors` vectors each.
struct PanelProduct {
  const float* a;
  size_t a_step;  ///< From row to row.
  const float* b;
  float* c;
  size_t c_step;
  size_t rows;
  size_t depth;
  size_t vectors;
};

/// `ahead` is memory that will be needed soon. A cache line of it is asked for in each step, so that cold
/// weights arrive while warm ones are multiplied.
template <size_t kRows, size_t kVectors>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, size_t first_row, const float* ahead) {
  const float* a = product.a + first_row * product.a_step;
  const float* b = product.b;
  const size_t a_step = product.a_step;
  Vector sums[kRows][kVectors];
  HWY_UNROLL(32)
  for (size_t i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = splat(0);

  for (const float* end = a + product.depth; a != end; ++a, b += kVectors * kLanes, ahead += 16) {
    hwy::Prefetch(ahead);
    Vector panel[kVectors];
    HWY_UNROLL(4)
    for (size_t v = 0; v < kVectors; ++v) panel[v] = hn::Load(kFloats, b + v * kLanes);
    HWY_UNROLL(8)
    for (size_t row = 0; row < kRows; ++row) {
      const Vector factor = splat(a[row * a_step]);
      HWY_UNROLL(4)
      for (size_t v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(factor, panel[v], sums[row][v]);
    }
  }

  float* c = product.c + first_row * product.c_step;
  const size_t c_step = product.c_step;
  HWY_UNROLL(32)
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    hn::Store(sums[i / kVectors][i % kVectors], kFloats, c + i / kVectors * c_step + i % kVectors * kLanes);
  }
}

template <size_t kVectors, size_t kRows = kTileRows>
HWY_INLINE void multiply_rows(const PanelProduct& product, size_t first_row, size_t rows,
                              const float* ahead) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_rows<kVectors, kRows - 1>(product, first_row, rows, ahead);
  }
  multiply_tile<kRows, kVectors>(product, first_row, ahead);
}

/// Prefetches the panel that follows B in memory, so one more panel's room must lie behind the last.
template <size_t kVectors = kPanelVectors>
HWY_INLINE void multiply_panel(const PanelProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.vectors < kVectors) return multiply_panel<kVectors - 1>(product);
  }
  const size_t panel_floats = product.depth * kVectors * kLanes;
  const size_t tiles = (product.rows + kTileRows - 1) / kTileRows;
  for (size_t tile = 0; tile < tiles; ++tile) {
    const size_t first = product.rows * tile / tiles;
    const size_t fetched = tile * product.depth * 16;
    multiply_rows<kVectors>(product, first, product.rows * (tile + 1) / tiles - first,
                            fetched < panel_floats ? product.b + panel_floats + fetched : product.b);
  }
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
