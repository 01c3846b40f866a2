#pragma once

#include <graphopt/tensor.h>

#include <span>

namespace graphopt::compiler {

/// The input shapes, in the model's order.
using ShapeKey = std::span<const Shape* const>;

}  // namespace graphopt::compiler
