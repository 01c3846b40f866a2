#pragma once

#include <optional>
#include <span>

#include "base/small_vector.h"
#include "ops/common/element_map.h"
#include "ops/common/strided_view.h"

namespace graphopt::ops {

/// As MatrixBatch, but with loops in the place of an offset for each matrix, so that a run can make one
/// quickly. The functions that make one take static sizes, and give nothing where the matrices have no such
/// form or leave their tensor.
struct StridedMatrices {
  struct Loop {
    int64_t count;
    int64_t stride;
  };

  /// The last two axes of a view, with those before them broadcast to `batch`.
  static std::optional<StridedMatrices> in(const StridedView& view, const Dims& source,
                                           std::span<const int64_t> batch);

  /// Where the matrices of `source` go, if the view is to be stored densely. It must take each element once.
  static std::optional<StridedMatrices> stored_as(const StridedView& view, const Dims& source);

  /// From MatrixBatch::flattened(), which it borrows.
  static std::optional<StridedMatrices> listed_in(std::span<const int64_t> flat,
                                                  std::span<const int64_t> batch);

  int64_t offset(int64_t matrix) const;
  MatrixBatch tabulated(int64_t count) const;

  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_step = 0;
  int64_t column_step = 0;
  int64_t start = 0;
  SmallVector<Loop, 4> loops;        ///< Through the batch, with the outermost first.
  std::span<const int64_t> offsets;  ///< If there are any, they replace the loops.
};

}  // namespace graphopt::ops
