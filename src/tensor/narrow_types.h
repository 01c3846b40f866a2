#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>

// Floats of 8 and 4 bits, and integers of 4 and 2. They are stored, moved and converted, never computed in.

namespace graphopt {

bool is_narrow_float(ElementType type);
bool is_narrow_integer(ElementType type);
inline bool is_narrow(ElementType type) { return is_narrow_float(type) || is_narrow_integer(type); }

/// How a number becomes a narrow float.
struct Narrowing {
  enum class Direction : uint8_t { Up, Down, Nearest };

  /// Whether one beyond the range becomes the largest, or else infinity or NaN.
  bool saturate = true;

  /// For float8e8m0. The others round to the nearest, ties to even.
  Direction direction = Direction::Up;
};

double decode_narrow(ElementType type, uint8_t bits);
uint8_t encode_narrow_float(ElementType type, double value, Narrowing narrowing = {});

// An element of at most one byte. Bits beyond its width are dropped, and the last one clears the padding.
uint8_t bits_at(const Tensor& tensor, size_t index);
void set_bits_at(Tensor& tensor, size_t index, uint8_t bits);

}  // namespace graphopt
