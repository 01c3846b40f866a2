#pragma once

#include <optional>
#include <vector>

#include "ops/data_movement/index_map.h"

namespace graphopt::ops {

/// A batch of strided matrices of one size within a tensor.
struct MatrixBatch {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_step = 0;
  int64_t column_step = 0;
  Ints offsets;

  // To and from the list that an attribute holds.
  Ints flattened() const;
  static MatrixBatch from(const Ints& flat);
};

/// Where the elements of a tensor lie within another, from which data movement made it: each axis adds an
/// offset of its own. Neither tensor is empty. The functions give nothing where the result has no such form.
class ElementMap {
 public:
  /// The identity map.
  explicit ElementMap(const Shape& shape);

  std::optional<ElementMap> mapped(const IndexMap& map) const;
  std::optional<ElementMap> reshaped(const Shape& shape) const;

  /// The last two axes as matrices, with those before them broadcast to `batch`.
  std::optional<MatrixBatch> matrices(const Shape& batch) const;

 private:
  ElementMap() = default;

  int64_t start_ = 0;
  std::vector<Ints> axes_;  // Each begins with 0.
};

}  // namespace graphopt::ops
