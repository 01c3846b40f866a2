#include "cpu/microkernels/f32/matrix_copy.h"

#include <algorithm>
#include <cstring>

namespace graphopt::cpu {
namespace {

using Quad [[gnu::vector_size(16)]] = float;
constexpr int64_t kSide = 4;

void transpose_square(const float* from, int64_t from_step, float* to, int64_t to_step) {
  Quad rows[kSide];
  for (int64_t i = 0; i < kSide; ++i) std::memcpy(&rows[i], from + i * from_step, sizeof(Quad));
  for (int64_t half = 0; half < 2; ++half) {
    const auto pairs = [&](Quad a, Quad b) {
      return half == 0 ? __builtin_shufflevector(a, b, 0, 4, 1, 5)
                       : __builtin_shufflevector(a, b, 2, 6, 3, 7);
    };
    const Quad upper = pairs(rows[0], rows[1]);
    const Quad lower = pairs(rows[2], rows[3]);
    const Quad even = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
    const Quad odd = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
    std::memcpy(to + 2 * half * to_step, &even, sizeof(Quad));
    std::memcpy(to + (2 * half + 1) * to_step, &odd, sizeof(Quad));
  }
}

/// to[row][column] = from[column][row]
void transpose(const float* from, int64_t from_step, float* to, int64_t to_step, int64_t rows,
               int64_t columns) {
  const int64_t square_rows = rows - rows % kSide;
  const int64_t square_columns = columns - columns % kSide;
  for (int64_t column = 0; column < square_columns; column += kSide) {
    for (int64_t row = 0; row < square_rows; row += kSide)
      transpose_square(from + column * from_step + row, from_step, to + row * to_step + column, to_step);
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < square_rows ? square_columns : 0; column < columns; ++column)
      to[row * to_step + column] = from[column * from_step + row];
  }
}

}  // namespace

void copy_matrix(Strided<const float> from, Strided<float> to, size_t rows, size_t columns) {
  if (to.column_step != 1 && to.row_step == 1)
    return copy_matrix(from.transposed(), to.transposed(), columns, rows);
  const auto height = static_cast<int64_t>(rows);
  const auto width = static_cast<int64_t>(columns);
  if (to.column_step == 1 && from.row_step == 1 && from.column_step != 1 && from.column_step != 0)
    return transpose(from.data, from.column_step, to.data, to.row_step, height, width);
  for (size_t row = 0; row < rows; ++row) {
    const float* source = from.from_row(row).data;
    float* target = to.from_row(row).data;
    if (from.column_step == 1 && to.column_step == 1) {
      std::memcpy(target, source, columns * sizeof(float));
    } else if (from.column_step == 0 && to.column_step == 1) {
      std::fill_n(target, columns, *source);
    } else {
      for (int64_t i = 0; i < width; ++i) target[i * to.column_step] = source[i * from.column_step];
    }
  }
}

}  // namespace graphopt::cpu
