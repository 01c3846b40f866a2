#pragma once

#include <optional>
#include <vector>

#include "ops/data_movement/index_map.h"

namespace graphopt::ops {

/// Matrices of one size, somewhere within a tensor.
struct MatrixStack {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_step = 0;
  int64_t column_step = 0;
  Ints offsets;

  // As an attribute holds it.
  Ints flattened() const;
  static MatrixStack from(const Ints& flat);
};

/// Where the elements of a tensor lie within another, from which it was rearranged: each axis adds an offset
/// of its own. Neither tensor is empty. The functions give nothing where the result has no such form.
class ElementMap {
 public:
  /// Of a tensor within itself.
  explicit ElementMap(const Shape& shape);

  std::optional<ElementMap> rearranged(const IndexMap& map) const;
  std::optional<ElementMap> reshaped(const Shape& shape) const;

  /// The last two axes as matrices, with those before them broadcast to `stack`.
  std::optional<MatrixStack> matrices(const Shape& stack) const;

 private:
  ElementMap() = default;

  int64_t start_ = 0;
  std::vector<Ints> axes_;  // Each begins with 0.
};

}  // namespace graphopt::ops
