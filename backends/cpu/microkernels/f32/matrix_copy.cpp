#include "cpu/microkernels/f32/matrix_copy.h"

#include <algorithm>
#include <cstring>

#include "cpu/microkernels/common/transpose.h"

namespace graphopt::cpu {

void copy_matrix(Strided<const float> from, Strided<float> to, size_t rows, size_t columns) {
  if (to.column_step != 1 && to.row_step == 1)
    return copy_matrix(from.transposed(), to.transposed(), columns, rows);
  const auto height = static_cast<int64_t>(rows);
  const auto width = static_cast<int64_t>(columns);
  if (to.column_step == 1 && from.row_step == 1 && from.column_step != 1 && from.column_step != 0)
    return transpose({from.data, from.column_step, to.data, to.row_step, height, width}, sizeof(float));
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
