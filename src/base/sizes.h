#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// Counting elements and bytes.

namespace graphopt {

template <class T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Why no tensor can have this shape; empty if one can.
std::string_view shape_fault(std::span<const int64_t> shape);

/// The product of the dimensions. Refuses a faulty shape.
size_t element_count(const Shape& shape);

size_t storage_bytes(ElementType type, size_t count);

}  // namespace graphopt
