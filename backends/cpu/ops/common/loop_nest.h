#pragma once

#include <algorithm>
#include <vector>

#include "ir/graph.h"
#include "ops/common/axes.h"

namespace graphopt::cpu {

/// The result's physical axes, with neighbours merged wherever every operand allows it.
class LoopNest {
 public:
  LoopNest(const Shape& shape, const std::vector<ir::Ints>& strides) : strides_(strides.size()) {
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      bool continues = !extents_.empty();
      for (size_t i = 0; continues && i < strides.size(); ++i) {
        continues = static_cast<size_t>(strides[i][axis]) == strides_[i].back() * extents_.back();
      }
      if (continues) {
        extents_.back() *= shape[axis];
        continue;
      }
      extents_.push_back(shape[axis]);
      for (size_t i = 0; i < strides.size(); ++i) strides_[i].push_back(strides[i][axis]);
    }
    extents_.resize(std::max<size_t>(extents_.size(), 2), 1);
    for (auto& own : strides_) own.resize(extents_.size());
  }

  size_t columns() const { return extents_[0]; }
  size_t rows() const { return extents_[1]; }

  /// How far an operand moves from one column, or from one row, to the next.
  size_t column_step(size_t operand) const { return strides_[operand][0]; }
  size_t row_step(size_t operand) const { return strides_[operand][1]; }

  /// The operand's element for the result's element number `position`.
  size_t offset(size_t operand, size_t position) const {
    size_t offset = 0;
    for (size_t axis = 0; position > 0; position /= extents_[axis++])
      offset += position % extents_[axis] * strides_[operand][axis];
    return offset;
  }

 private:
  std::vector<size_t> extents_;               // Innermost first.
  std::vector<std::vector<size_t>> strides_;  // For each operand.
};

/// For an elementwise node whose inputs have the result's layout, which is not blocked.
inline LoopNest broadcasting_nest(const ir::Node& node) {
  const ir::Type& result = node.output()->type();
  std::vector<ir::Ints> strides;
  for (const ir::Value* input : node.inputs())
    strides.push_back(ops::broadcast_strides(input->type().physical_shape(), result.rank()));
  return {result.physical_shape(), strides};
}

}  // namespace graphopt::cpu
