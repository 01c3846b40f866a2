#pragma once

#include <graphopt/element_type.h>

#include <cstddef>

// The arithmetic of QuantizeLinear and DequantizeLinear, in float or double, at any granularity.

namespace graphopt::cpu {

/// Which scale and zero point each element has. The elements form slices, and a slice forms groups, of which
/// the last may be short. Each row of a group has the same `width` parameters.
struct ParameterMap {
  size_t slice;
  size_t group;
  size_t width = 1;

  /// For how many groups the parameters move on from one slice to the next.
  size_t slice_step = 0;
};

/// So many bytes after the last parameter may be read.
inline constexpr size_t kParameterSlackBytes = 64;

enum class AffineStep : unsigned char {
  Divide,       ///< x / scale
  Offset,       ///< x + zero
  RoundOffset,  ///< clamp(round(x) + zero, low, high), which keeps NaN
  Dequantize,   ///< (x - zero) * scale
};

template <class Real>
struct AffineParameters {
  ParameterMap map;
  const Real* scales;
  const Real* zeros;
  Real low;
  Real high;
};

/// For the `count` elements of a tensor from number `first` on. `from` and `to` must not overlap.
template <class Real>
using AffineLoop = void (*)(const AffineParameters<Real>& parameters, size_t first, size_t count,
                            const void* from, void* to);

/// From Real to Real.
template <class Real>
AffineLoop<Real> affine_step_loop(AffineStep step);

/// All of QuantizeLinear from float32 to an integer, or of DequantizeLinear the other way. Only the commonest
/// types have one.
template <class Real>
AffineLoop<Real> whole_affine_loop(ElementType from, ElementType to);

}  // namespace graphopt::cpu
