#pragma once

#include <graphopt/element_type.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tensor/narrow_types.h"

// Loops that convert between neighbouring element types, as Cast does. ops/common/conversion.h chains them.

namespace graphopt::cpu {

/// A loop takes a multiple of so many elements.
inline constexpr size_t kConversionGranule = 64;

/// What the loops need to know of a narrow source and of a narrow float result.
struct NarrowFormats {
  /// For each byte of the source, the numbers in it.
  std::vector<float> decoded;

  Narrowing narrowing;
  int fraction_bits = 0;
  int bias = 0;

  // Codes of the result.
  int32_t sign = 0;
  int32_t largest = 0;
  int32_t overflow = 0;
  int32_t nan = 0;
  int32_t negative_zero = 0;
};

using ConversionLoop = void (*)(const NarrowFormats& formats, const void* from, void* to, size_t count);

/// Null unless the types are neighbours. A narrow float result takes a byte for each element. A narrow
/// integer result is packed from the low bits of bytes.
ConversionLoop conversion_loop(ElementType from, ElementType to);

/// From float64 to a float32 that rounds to any narrower float as the float64 would.
ConversionLoop round_to_odd_loop();

}  // namespace graphopt::cpu
