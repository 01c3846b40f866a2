#pragma once

#include <cstddef>
#include <cstdint>

namespace graphopt::cpu {

/// to[row * to_step + column] = from[column * from_step + row], in elements.
struct Transposition {
  const void* from;
  int64_t from_step;
  void* to;
  int64_t to_step;
  int64_t rows;
  int64_t columns;
};

/// For elements of 1, 2, 4 or 8 bytes.
void transpose(const Transposition& matrix, size_t element_bytes);

}  // namespace graphopt::cpu
