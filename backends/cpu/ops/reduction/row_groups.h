#pragma once

#include <algorithm>
#include <span>

#include "cpu/microkernels/reduction/rows.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"

namespace graphopt::cpu {

/// With the axes from `first` to `last` as the middle one.
inline ops::AxisSplit split_around(std::span<const int64_t> extents, size_t first, size_t last) {
  return {ops::size_of(extents.first(first)), ops::size_of(extents.subspan(first, last + 1 - first)),
          ops::size_of(extents.subspan(last + 1))};
}

/// The time that one thread takes over these rows.
inline double row_microseconds(const ops::AxisSplit& rows, double fma_cycles_per_vector) {
  constexpr double kMicrosecondsPerRow = 0.005;  // For a reduction across the lanes.
  const Processor& core = processor();
  const size_t elements = rows.rows() * rows.length;
  return streaming_microseconds(elements * sizeof(float)) +
         product_of(elements, fma_cycles_per_vector) /
             product_of(core.lanes, core.fma_cycles_per_microsecond) +
         (rows.inner == 1 ? product_of(rows.outer, kMicrosecondsPerRow) : 0);
}

/// A phase that calls body(call, offset, first row, rows) on the rows along the middle axis.
template <class Body>
Phase split_rows(const ops::AxisSplit& rows, double microseconds, int threads, Body body) {
  const size_t length = rows.length;
  const size_t inner = rows.inner;
  return split(rows.rows(), microseconds, threads, [=](const KernelCall& call, size_t row, size_t end) {
    while (row < end) {
      const size_t count = inner == 1 ? end - row : std::min(end - row, inner - row % inner);
      body(call, row / inner * length * inner + row % inner, row, RowSpan{count, length, inner});
      row += count;
    }
  });
}

}  // namespace graphopt::cpu
