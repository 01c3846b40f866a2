#pragma once

#include <graphopt/tensor.h>

#include <cstddef>

// Matrix products whose microkernels are written once for all element types. Integers wrap around.

namespace graphopt::cpu::typed {

/// One of its steps, which are in elements, is 1.
struct Matrix {
  const std::byte* data;
  size_t row_step;
  size_t column_step;

  Matrix transposed() const { return {data, column_step, row_step}; }
};

struct Product {
  ElementType type;
  Matrix a;
  Matrix b;
  std::byte* result;
  size_t result_step;
  size_t rows;
  size_t depth;
  size_t columns;
};

/// Of the register tile. No panel of B is wider, and the others divide it.
inline constexpr size_t kTileRows = 6;
inline constexpr size_t kPanelBytes = 128;

/// Operands are packed for so many terms of each sum at a time.
inline constexpr size_t kDepthBlock = 256;

size_t scratch_bytes(size_t rows, size_t element_bytes);

/// For float64, and integers of 32 and 64 bits.
void multiply(const Product& product, std::byte* scratch);

/// For those and float32, where B and the result are dense vectors. It reads A once, in place.
void multiply_by_vector(const Product& product);

}  // namespace graphopt::cpu::typed
