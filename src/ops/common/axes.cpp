#include "ops/common/axes.h"

#include <algorithm>
#include <numeric>

#include "ir/assumptions.h"
#include "platform/interruption.h"
#include "platform/memory.h"

namespace graphopt::ops {
namespace {

/// A size that is not 1 is the result, as the other is then 1 or the same.
Dim broadcast_free(const Dim& x, const Dim& y) {
  if (x.is_static() || y.is_static()) return x.is_static() ? x : y;
  if (x.at_least(2) || y.at_least(2)) return x.at_least(2) ? x : y;
  if (ir::assume_within(x, y, y)) return x;
  return ir::assume_at_least(x, 2) ? x : ir::assume_at_least(y, 2) ? y : Dim::unknown();
}

}  // namespace

size_t resolve_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(ErrorCode::InvalidModel, "axis {} is out of range for rank {}", axis, rank);
  }
  return axis < 0 ? axis + count : axis;
}

std::vector<size_t> resolve_axes(const Ints& axes, size_t rank) {
  std::vector<size_t> resolved;
  for (const int64_t axis : axes) {
    if (std::ranges::count(resolved, resolve_axis(axis, rank)) > 0) {
      fail(ErrorCode::InvalidModel, "axis {} is named twice", axis);
    }
    resolved.push_back(resolve_axis(axis, rank));
  }
  return resolved;
}

std::vector<bool> axis_mask(const Ints& axes, size_t rank) {
  std::vector<bool> mask(rank);
  for (const size_t axis : resolve_axes(axes, rank)) mask[axis] = true;
  return mask;
}

int64_t resolve_index(int64_t index, int64_t size) {
  if (index < -size || index >= size)
    fail(ErrorCode::InvalidInput, "the index {} is out of range for the size {}", index, size);
  return index < 0 ? index + size : index;
}

int64_t checked_length(int64_t length, int64_t most) {
  if (length < 0 || length > most)
    fail(ErrorCode::InvalidInput, "the length {} is not between 0 and {}", length, most);
  return length;
}

Ints first_integers(int64_t count) {
  check_memory_limit(count * sizeof(int64_t));
  Ints integers(count);
  std::iota(integers.begin(), integers.end(), int64_t{0});
  return integers;
}

Ints axes_from(int64_t axis, size_t rank) {
  Ints axes(rank - resolve_axis(axis, rank));
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  return axes;
}

int64_t size_of(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

Ints strides_of(const Shape& shape) {
  Ints strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies{});
  return strides;
}

int64_t offset_of(const Ints& index, const Ints& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

AxisSplit split_at(const Shape& shape, size_t axis) {
  const std::span all(shape);
  return {size_of(all.first(axis)), shape[axis], size_of(all.subspan(axis + 1))};
}

void for_each_index(const Shape& shape, absl::FunctionRef<void(const Ints&)> visit) {
  constexpr int64_t kVisitsPerCheck = 4096;
  Ints index(shape.size());
  for (int64_t left = size_of(shape); left > 0; --left) {
    if (left % kVisitsPerCheck == 0) check_interruption();
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& x = a[a.size() - back];
    const Dim& y = b[b.size() - back];
    Dim& dim = result[result.size() - back];
    if (x == y || x == 1 || y == 1) {
      dim = x == 1 ? y : x;
    } else if (x.is_capped(y) || y.is_capped(x)) {
      dim = x.is_capped(y) ? y : x;
    } else if (x.is_static() && y.is_static()) {
      fail(ErrorCode::InvalidModel, "the shapes {} and {} cannot be broadcast", a, b);
    } else {
      dim = broadcast_free(x, y);
    }
  }
  return result;
}

bool broadcasts_into(const Dims& dims, const Dims& target) {
  return dims.size() <= target.size() &&
         std::equal(dims.rbegin(), dims.rend(), target.rbegin(),
                    [](const Dim& dim, const Dim& wanted) { return dim == 1 || dim == wanted; });
}

Ints broadcast_strides(const Shape& shape, size_t rank) {
  Ints strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

}  // namespace graphopt::ops
