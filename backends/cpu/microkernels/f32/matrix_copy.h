#pragma once

#include <cstddef>
#include <cstdint>

namespace graphopt::cpu {

/// A matrix with arbitrary strides.
template <class Element>
struct Strided {
  Element* data;
  int64_t row_step;
  int64_t column_step;

  Strided from_row(size_t row) const {
    return {data + static_cast<int64_t>(row) * row_step, row_step, column_step};
  }
  Strided transposed() const { return {data, column_step, row_step}; }
};

/// It is fast where each side has a step of 1.
void copy_matrix(Strided<const float> from, Strided<float> to, size_t rows, size_t columns);

}  // namespace graphopt::cpu
