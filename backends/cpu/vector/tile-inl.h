// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_VECTOR_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_VECTOR_TILE_INL_H
#undef GRAPHOPT_CPU_VECTOR_TILE_INL_H
#else
#define GRAPHOPT_CPU_VECTOR_TILE_INL_H
#endif

#include <type_traits>

#include "cpu/vector/images.h"
#include "cpu/vector/math-inl.h"
#include "cpu/vector/sink.h"

// For kernels that keep a tile of vectors in registers.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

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

/// Into the second-level cache. The address need not be valid.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const char*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

/// Where a tile's vectors belong in a sink: in lines, whose vectors are a pixel apart.
struct Placement {
  size_t offset;
  size_t lines;
  size_t length;
  size_t line_step;
  size_t pixel_step;
};

/// Takes vectors, `pitch` to a line, through a sink of any kind. They are overwritten.
void drain(Vector* values, size_t pitch, const Sink& sink, const Placement& placement, Lanes lanes);

/// The same from registers, and within them where the epilogue allows. `last` describes the last line.
template <size_t kLines, size_t kLength>
HWY_INLINE void finish(Vector (&values)[kLines][kLength], const Sink& sink, const Placement place, Lanes last) {
  const auto for_each = [&](const auto& body) HWY_ATTR {
    unrolled<kLength>([&](size_t i) HWY_ATTR {
      if (i >= place.length) return;
      unrolled<kLines>([&](size_t line) HWY_ATTR {
        body(values[line][i], line, i, place.offset + line * place.line_step + i * place.pixel_step);
      });
    });
  };
  if (last.real < kLanes || !sink.activations.only_clip()) {
    Vector spilled[kLines * kLength];
    for_each([&](Vector value, size_t line, size_t i, size_t /*offset*/) HWY_ATTR { spilled[line * kLength + i] = value; });
    const size_t whole = last.real < kLanes ? kLines - 1 : kLines;
    if (whole > 0) drain(spilled, kLength, sink, {place.offset, whole, place.length, place.line_step, place.pixel_step}, {kLanes, kLanes});
    if (whole < kLines) {
      drain(spilled + whole * kLength, kLength, sink, {place.offset + whole * place.line_step, 1, place.length, 0, place.pixel_step}, last);
    }
    return;
  }
  if (const float* addend = sink.addend) {
    for_each([&](Vector& value, size_t /*line*/, size_t /*i*/, size_t offset) HWY_ATTR { value = hn::Add(value, hn::LoadU(kFloats, addend + offset)); });
  }
  if (const auto& clip = sink.activations.late) {
    const Vector low = splat(clip->alpha);
    const Vector high = splat(clip->beta);
    for_each([&](Vector& value, size_t /*line*/, size_t /*i*/, size_t /*offset*/) HWY_ATTR { value = hn::Clamp(value, low, high); });
  }
  float* data = sink.data;
  for_each([&](Vector value, size_t /*line*/, size_t /*i*/, size_t offset) HWY_ATTR { hn::StoreU(value, kFloats, data + offset); });
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
