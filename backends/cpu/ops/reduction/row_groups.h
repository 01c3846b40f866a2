#pragma once

#include <algorithm>

#include "cpu/microkernels/f32/reduce.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "tensor/sizes.h"
#include "threading/workers.h"

namespace graphopt::cpu {

/// Splits the rows along the middle axis of `split` among the workers, and calls body(offset, first row,
/// rows).
template <class Body>
void for_each_row_group(const ops::AxisSplit& split, Workers workers, const Body& body) {
  const size_t length = split.length;
  const size_t inner = split.inner;
  workers.split(split.outer * inner, divide_up(kElementsPerThread, length), [&](size_t row, size_t end) {
    while (row < end) {
      const size_t count = inner == 1 ? end - row : std::min(end - row, inner - row % inner);
      body(row / inner * length * inner + row % inner, row, RowSpan{count, length, inner});
      row += count;
    }
  });
}

}  // namespace graphopt::cpu
