#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/rounding.h"

// Counting elements and bytes.

namespace graphopt {

/// Why no tensor can have this shape; empty if one can.
std::string_view shape_fault(std::span<const int64_t> shape);

/// The product of the dimensions. Refuses a faulty shape.
size_t element_count(const Shape& shape);

size_t storage_bytes(ElementType type, size_t count);

}  // namespace graphopt
