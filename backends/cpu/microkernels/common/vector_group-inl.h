// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_VECTOR_GROUP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_VECTOR_GROUP_INL_H
#undef GRAPHOPT_CPU_VECTOR_GROUP_INL_H
#else
#define GRAPHOPT_CPU_VECTOR_GROUP_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>

// For kernels that reduce a few runs of any length into one, in float or in double.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Neighbouring vectors that a kernel keeps in registers.
template <class Tag, size_t kVectors>
struct VectorGroup {
  using D = Tag;
  static constexpr size_t kCount = kVectors;
  static constexpr size_t kStep = hn::MaxLanes(D());
  static constexpr size_t kWidth = kCount * kStep;

  /// Calls body(offset) for each group in a run. The last overlaps the one before, so none is partial.
  template <class Body>
  static HWY_INLINE void cover(size_t length, const Body& body) {
    for (size_t offset = 0; offset < length; offset += kWidth) body(std::min(offset, length - kWidth));
  }

  /// Calls body(i) for each vector, with no loop left.
  template <class Body>
  static HWY_INLINE void each(const Body& body) {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kCount; ++i) body(i);
  }
};

/// Calls `body` with the widest group that covers runs of this length with little overlap.
template <class T, class Body>
HWY_INLINE void with_vector_group(size_t length, const Body& body) {
  using Full = hn::ScalableTag<T>;
  constexpr size_t kFull = hn::MaxLanes(Full());
  const auto suits = [=](size_t width) { return length % width == 0 || length >= 3 * width; };
  if (suits(4 * kFull)) return body(VectorGroup<Full, 4>());
  if (suits(2 * kFull)) return body(VectorGroup<Full, 2>());
  if (length >= kFull) return body(VectorGroup<Full, 1>());
  if (length * sizeof(T) >= 16) return body(VectorGroup<hn::Full128<T>, 1>());
  body(VectorGroup<hn::CappedTag<T, 1>, 1>());
}

/// From floats to doubles or back, or unchanged.
template <class D, class V>
HWY_INLINE hn::Vec<D> to_precision(D d, V value) {
  if constexpr (sizeof(hn::TFromD<D>) > sizeof(hn::TFromV<V>)) {
    return hn::PromoteTo(d, value);
  } else if constexpr (sizeof(hn::TFromD<D>) < sizeof(hn::TFromV<V>)) {
    return hn::DemoteTo(d, value);
  } else {
    return value;
  }
}

template <class D, class T>
HWY_INLINE hn::Vec<D> load_converted(D d, const T* from) {
  return to_precision(d, hn::LoadU(hn::Rebind<T, D>(), from));
}

template <class D, class T>
HWY_INLINE void store_converted(hn::Vec<D> value, D /*d*/, T* to) {
  constexpr hn::Rebind<T, D> kStored;
  hn::StoreU(to_precision(kStored, value), kStored, to);
}

/// A product that rounds as in a reference kernel. On x86 those are compiled without FMA.
template <class V>
HWY_INLINE V unfused_product(V a, V b) {
  V product = hn::Mul(a, b);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(product.raw));
#endif
  return product;
}

/// It keeps a NaN on either side.
template <class V>
HWY_INLINE V greater_or_nan(V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  return hn::Or(hn::Max(b, a), hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(b)));
#else
  return hn::IfThenElse(hn::Or(hn::IsNaN(b), hn::Gt(b, a)), b, a);
#endif
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
