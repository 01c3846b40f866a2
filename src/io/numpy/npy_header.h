#pragma once

#include <graphopt/tensor.h>

#include <string>
#include <string_view>

namespace graphopt {

/// What the Python dictionary at the start of a .npy file says.
struct NpyHeader {
  ElementType type = ElementType::Undefined;
  Shape shape;
  bool byte_swapped = false;  ///< Whether the file's byte order is not this machine's.
  bool fortran_order = false;
};

NpyHeader parse_npy_header(std::string_view dictionary);

/// The dictionary for a row-major array in this machine's byte order. Refuses a type that NumPy lacks.
std::string format_npy_header(ElementType type, const Shape& shape);

}  // namespace graphopt
