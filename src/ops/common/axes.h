#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>
#include "ops/definition.h"

// Axes, strides and broadcasting, for shape rules and kernels alike.

namespace graphopt::ops {

/// Counts a negative axis from the end. Refuses one that is out of range.
size_t resolve_axis(int64_t axis, size_t rank);

/// The same for a list, in which no axis may stand twice.
std::vector<size_t> resolve_axes(const Ints& axes, size_t rank);
std::vector<bool> axis_mask(const Ints& axes, size_t rank);

/// The same for an index that a tensor holds.
int64_t resolve_index(int64_t index, int64_t size);

/// Refuses a sequence's length that is negative or above `most`.
int64_t checked_length(int64_t length, int64_t most);

/// 0 to count - 1.
Ints first_integers(int64_t count);

/// That axis and all after it.
Ints axes_from(int64_t axis, size_t rank);

int64_t size_of(std::span<const int64_t> shape);
Ints strides_of(const Shape& shape);
int64_t offset_of(const Ints& index, const Ints& strides);

/// A shape as three factors: the dimensions before an axis, the axis, and those after it.
struct AxisSplit {
  int64_t outer;
  int64_t length;
  int64_t inner;

  /// A row is the elements whose indices differ only on the axis.
  int64_t rows() const { return outer * inner; }
  int64_t offset(int64_t row, int64_t position) const {
    return (row / inner * length + position) * inner + row % inner;
  }
};
AxisSplit split_at(const Shape& shape, size_t axis);

/// Visits every index of the shape in row-major order.
void for_each_index(const Shape& shape, absl::FunctionRef<void(const Ints&)> visit);

/// NumPy's broadcast of two shapes. Refuses shapes that cannot be broadcast.
Dims broadcast(const Dims& a, const Dims& b);

/// Whether broadcasting `dims` against `target` provably gives `target`.
bool broadcasts_into(const Dims& dims, const Dims& target);

/// Strides that read `shape` as if it had the rank `rank`, with 0 wherever it repeats.
Ints broadcast_strides(const Shape& shape, size_t rank);

}  // namespace graphopt::ops
