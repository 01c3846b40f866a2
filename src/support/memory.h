#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace graphopt {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

template <class T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Uninitialized memory on a kAlignment boundary. Refuses more than the machine has.
std::shared_ptr<std::byte> allocate_bytes(size_t count);

/// Why no tensor can have this shape; empty if one can.
std::string_view shape_fault(const Shape& shape);

/// The product of the dimensions. Refuses a faulty shape.
size_t element_count(const Shape& shape);

size_t storage_bytes(ElementType type, size_t count);

}  // namespace graphopt
