#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <string>

// Reads single elements of tensors whose type is known only at run time.

namespace graphopt::cli {

bool is_complex(ElementType type);

/// Whether the type is a floating-point one, real or complex, of any width.
bool is_floating(ElementType type);

/// The value of element `index` of any tensor but one of strings. A complex tensor counts as twice as many
/// elements, each real part before its imaginary part.
double number_at(const Tensor& tensor, size_t index);

/// The same as text, for strings too, and exact for 64-bit integers.
std::string text_at(const Tensor& tensor, size_t index);

}  // namespace graphopt::cli
