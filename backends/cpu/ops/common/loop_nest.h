#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>

#include "base/small_vector.h"
#include "ir/graph.h"
#include "target/operands.h"

// Shapes, strides and loops for Kernel::bind. None allocates at the usual ranks.

namespace graphopt::cpu {

/// An extent or a stride for each axis.
using PerAxis = SmallVector<int64_t, 6>;

/// As Type::shape().
inline PerAxis logical_extents(const ir::Type& type) {
  PerAxis extents;
  for (const ir::Dim& dim : type.dims()) extents.push_back(dim.value());
  return extents;
}

/// As Type::physical_shape().
inline PerAxis physical_extents(const ir::Type& type) {
  PerAxis extents = logical_extents(type);
  if (type.layout() == ir::Layout::ChannelsLast) {
    std::rotate(extents.begin() + 1, extents.begin() + 2, extents.end());
  } else if (type.layout() != ir::Layout::Plain) {
    const int64_t block = block_size(type.layout());
    extents[1] = (extents[1] + block - 1) / block;
    extents.push_back(block);
  }
  return extents;
}

/// The extents before the last `dropped`, if there are any.
inline PerAxis leading_extents(const ir::Type& type, size_t dropped) {
  PerAxis extents = logical_extents(type);
  extents.resize(extents.size() - std::min(dropped, extents.size()));
  return extents;
}

/// Strides that read a tensor as if it had the rank `rank`, with 0 wherever it repeats. Without `strides` it
/// is dense.
inline PerAxis broadcasting_strides(std::span<const int64_t> extents, size_t rank,
                                    std::span<const int64_t> strides = {}) {
  PerAxis result(rank);
  int64_t dense = 1;
  for (size_t axis = extents.size(); axis-- > 0; dense *= extents[axis]) {
    if (extents[axis] > 1) result[rank - extents.size() + axis] = strides.empty() ? dense : strides[axis];
  }
  return result;
}

/// The result's physical axes, with neighbours merged wherever every operand allows it.
class LoopNest {
 public:
  /// `strides` has a list for each operand.
  template <class Lists = std::initializer_list<std::span<const int64_t>>>
  LoopNest(std::span<const int64_t> shape, const Lists& strides) : operands_(std::size(strides)) {
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      bool continues = !extents_.empty();
      for (size_t i = 0; const auto& own : strides) {
        continues =
            continues && static_cast<size_t>(own[axis]) == step(i, extents_.size() - 1) * extents_.back();
        ++i;
      }
      if (continues) {
        extents_.back() *= shape[axis];
        continue;
      }
      extents_.push_back(shape[axis]);
      for (const auto& own : strides) steps_.push_back(own[axis]);
    }
    extents_.resize(std::max<size_t>(extents_.size(), 2), 1);
    steps_.resize(extents_.size() * operands_);
  }

  // The loops, innermost first.
  size_t depth() const { return extents_.size(); }
  size_t extent(size_t loop) const { return extents_[loop]; }
  size_t step(size_t operand, size_t loop) const { return steps_[loop * operands_ + operand]; }

  size_t columns() const { return extents_[0]; }
  size_t rows() const { return extents_[1]; }

  /// How far an operand moves from one column, or from one row, to the next.
  size_t column_step(size_t operand) const { return step(operand, 0); }
  size_t row_step(size_t operand) const { return step(operand, 1); }

  /// The operand's element for the result's element number `position`.
  size_t offset(size_t operand, size_t position) const {
    size_t offset = 0;
    for (size_t loop = 0; position > 0; position /= extents_[loop++])
      offset += position % extents_[loop] * step(operand, loop);
    return offset;
  }

  /// Makes each column step 0 or 1. A window whose rows have one element has a longer one.
  void limit_column_steps() {
    if (std::ranges::all_of(std::span(steps_).first(operands_), [](size_t step) { return step <= 1; }))
      return;
    extents_.insert(extents_.begin(), 1);
    steps_.insert(steps_.begin(), operands_, 0);
  }

 private:
  size_t operands_;
  SmallVector<size_t, 4> extents_;  // Innermost first.
  SmallVector<size_t, 12> steps_;   // For each loop and operand.
};

/// For an elementwise node whose inputs have the result's layout, which is not blocked. Its column steps are
/// 0 or 1.
inline LoopNest broadcasting_nest(const target::Operands& operands) {
  const ir::Type& result = operands.output();
  SmallVector<PerAxis, 3> strides;
  for (size_t i = 0; i < operands.input_facts().size(); ++i)
    strides.push_back(
        broadcasting_strides(physical_extents(operands.input(i)), result.rank(), operands.strides(i)));
  LoopNest nest(physical_extents(result), strides);
  nest.limit_column_steps();
  return nest;
}

}  // namespace graphopt::cpu
