#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/small_vector.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// Where the elements of a tensor lie within another, its source, from which data movement made it. It is
/// stated in the source's own axes, so unlike an ElementMap it holds for all values of the free sizes.
/// The functions that derive a view give nothing where the result does not provably have this form.
class StridedView {
 public:
  /// Takes `count` steps along an axis of the source.
  struct Loop {
    /// For a count: as many steps as the axis has room for.
    static constexpr int64_t kToEnd = 0;

    int64_t axis;
    int64_t count;
    int64_t step;

    Dim extent(const Dims& source) const { return count == kToEnd ? source[axis].floor_divide(step) : count; }
  };

  /// One axis of the view, with the outermost loop first. It has none if its size is 1.
  using Axis = SmallVector<Loop, 2>;

  /// The source itself, which is not empty.
  explicit StridedView(const Dims& source);

  // To and from the list that an attribute holds.
  Ints flattened() const;
  static StridedView from(std::span<const int64_t> flat, size_t source_rank);

  /// The index, in the source, of the first element.
  std::span<const int64_t> origin() const { return origin_; }
  std::span<const Axis> axes() const { return axes_; }
  Dims dims(const Dims& source) const;

  /// Whether the axis has a single stride.
  bool is_even(size_t axis, const Dims& source) const;

  StridedView transposed(const std::vector<size_t>& order) const;
  std::optional<StridedView> reshaped(const Dims& source, const Dims& dims) const;
  std::optional<StridedView> expanded(const Dims& source, const Dims& dims) const;

  /// The positions that it takes are within the axis.
  std::optional<StridedView> sliced(size_t axis, int64_t first, int64_t count, int64_t step) const;

 private:
  StridedView() = default;

  SmallVector<int64_t, 4> origin_;
  SmallVector<Axis, 4> axes_;
};

}  // namespace graphopt::ops
