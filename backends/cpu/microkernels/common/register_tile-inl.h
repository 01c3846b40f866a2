// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_REGISTER_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_REGISTER_TILE_INL_H
#undef GRAPHOPT_CPU_REGISTER_TILE_INL_H
#else
#define GRAPHOPT_CPU_REGISTER_TILE_INL_H
#endif

#include <cmath>
#include <type_traits>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/f32/epilogue.h"
#include "cpu/microkernels/f32/gemm.h"

// For kernels that keep a tile of vectors in registers.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

// The sums, a row of the panel and one broadcast must fit the registers: 32 with AVX-512 and NEON, else 16.
inline constexpr gemm::Registers kRegisters =
    kLanes == 16 || HWY_ARCH_ARM_A64 ? gemm::Registers{kLanes, 24, 4} : gemm::Registers{kLanes, 12, 3};

/// body(0) to body(kCount - 1), with no loop left, so that an array which it indexes can live in registers.
template <size_t kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  HWY_UNROLL(32)
  for (size_t i = 0; i < kCount; ++i) body(i);
}

/// Calls `body` with `value`, which is within the bounds, as a compile-time constant.
template <size_t kLeast, size_t kMost, class Body>
HWY_INLINE void with_constant(size_t value, const Body& body) {
  if constexpr (kLeast < kMost) {
    if (value < kMost) return with_constant<kLeast, kMost - 1>(value, body);
  }
  body(std::integral_constant<size_t, kMost>());
}

/// A vector in an array that should live in registers. Highway's own type is a struct around a type that may
/// alias, and GCC copies such arrays through memory, or keeps each element twice.
using Register [[gnu::vector_size(sizeof(Vector))]] = float;

HWY_INLINE Register bare(Vector value) { return value.raw; }

/// Left to itself, GCC reorders and moves a tile's sums until some spill.
HWY_INLINE Register accumulate(Register sum, Register a, Register b) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return bare(hn::MulAdd(Vector{a}, Vector{b}, Vector{sum}));
#endif
}

/// Into the second-level cache. The address need not be valid.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const char*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

HWY_INLINE void prefetch(const float* address) { prefetch(reinterpret_cast<uintptr_t>(address)); }

/// Where a tile's vectors belong in the output: in rows, whose vectors are a pixel apart.
struct TileOffsets {
  size_t offset;
  size_t rows;
  size_t length;
  size_t row_step;
  size_t pixel_step;
};

/// Applies any epilogue to vectors, `pitch` to a row, and stores them. It overwrites `values`.
void apply_epilogue(Register* values, size_t pitch, const Epilogue& epilogue, const TileOffsets& offsets,
                    Lanes lanes);

/// Applies the epilogue to some rows of a panel's sums, which lie as [vector][row].
HWY_INLINE void write_rows(Register* sums, size_t pitch, size_t vectors, size_t top, size_t height,
                           const gemm::Result& result) {
  const auto& [epilogue, row_step, vector_step, last] = result;
  const size_t whole = last.real == kLanes ? vectors : vectors - 1;
  apply_epilogue(sums + top, pitch, epilogue, {top * row_step, whole, height, vector_step, row_step},
                 {kLanes, kLanes});
  if (whole < vectors)
    apply_epilogue(sums + whole * pitch + top, pitch, epilogue,
                   {top * row_step + whole * vector_step, 1, height, 0, row_step}, last);
}

/// An epilogue that is cheap enough to be inlined into a microkernel.
struct InlineEpilogue {
  explicit InlineEpilogue(const Epilogue& epilogue)
      : data(epilogue.data),
        residual(epilogue.residual),
        low(epilogue.activations.late ? epilogue.activations.late->alpha : -INFINITY),
        high(epilogue.activations.late ? epilogue.activations.late->beta : INFINITY),
        has_low(low > -INFINITY),
        has_high(high < INFINITY) {}

  static bool serves(const Epilogue& epilogue, Lanes lanes) {
    return lanes.real == kLanes && epilogue.activations.only_clip();
  }

  /// The values are `rows` pixels, at most all, of kVectors vectors each.
  template <size_t kVectors, size_t kCount>
  HWY_INLINE void write(Register (&values)[kCount], size_t offset, size_t row_step, size_t vector_step,
                        size_t rows = kCount / kVectors) const {
    const auto for_each = [&](auto* row, const auto& body) HWY_ATTR {
      unrolled<kCount / kVectors>([&](size_t i) HWY_ATTR {
        if (i >= rows) return;
        if (i > 0) row += row_step;
        unrolled<kVectors>([&](size_t v) HWY_ATTR { body(values[i * kVectors + v], row + v * vector_step); });
      });
    };
    if (residual != nullptr)
      for_each(residual + offset,
               [](Register& value, const float* from) HWY_ATTR { value += bare(hn::LoadU(kFloats, from)); });
    if (has_low) {
      const Vector bound = splat(low);
      unrolled<kCount>([&](size_t i) HWY_ATTR { values[i] = bare(at_least(Vector{values[i]}, bound)); });
    }
    if (has_high) {
      const Vector bound = splat(high);
      unrolled<kCount>([&](size_t i) HWY_ATTR { values[i] = bare(at_most(Vector{values[i]}, bound)); });
    }
    for_each(data + offset,
             [](Register value, float* to) HWY_ATTR { hn::StoreU(Vector{value}, kFloats, to); });
  }

  float* data;
  const float* residual;
  float low;
  float high;
  bool has_low;
  bool has_high;
};

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
