#include "ops/data_movement/index_map.h"

#include <utility>

#include "ops/common/axes.h"
#include "platform/memory.h"
#include "tensor/elements.h"

namespace graphopt::ops {

IndexMap identity_map(const Shape& shape) { return broadcast_map(shape, shape); }

IndexMap broadcast_map(const Shape& from, const Shape& to) {
  const size_t added = to.size() - from.size();
  IndexMap map;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    check_memory_limit(to[axis] * sizeof(int64_t));
    const bool repeats = axis < added || from[axis - added] != to[axis];
    map.push_back({axis < added ? SourceAxis::kNew : axis - added,
                   repeats ? Ints(to[axis]) : first_integers(to[axis])});
  }
  return map;
}

void copy_mapped(const Tensor& from, const IndexMap& map, Tensor& to, const Tensor& fill) {
  if (map.empty()) return copy_elements(from, to);
  const Ints strides = strides_of(from.shape());
  const Tensor filler = fill ? fill : Tensor(from.type(), {});
  const auto stride_of = [&](const SourceAxis& source) {
    return source.axis == SourceAxis::kNew ? 0 : strides[source.axis];
  };
  const Ints& last = map.back().positions;
  const bool has_whole_rows = stride_of(map.back()) == 1 && last == first_integers(std::ssize(last));

  Shape rows;
  for (size_t i = 0; i + 1 < map.size(); ++i) rows.push_back(std::ssize(map[i].positions));
  size_t next = 0;
  for_each_index(rows, [&](const Ints& index) {
    int64_t offset = 0;
    bool is_filled = false;
    for (size_t i = 0; i < index.size(); ++i) {
      is_filled |= map[i].positions[index[i]] == SourceAxis::kFill;
      offset += map[i].positions[index[i]] * stride_of(map[i]);
    }
    if (has_whole_rows && !is_filled)
      return copy_elements(from, offset, to, std::exchange(next, next + last.size()), last.size());
    for (const int64_t position : last) {
      const bool fills = is_filled || position == SourceAxis::kFill;
      copy_elements(fills ? filler : from, fills ? 0 : offset + position * stride_of(map.back()), to, next++);
    }
  });
}

Tensor picked(const Tensor& tensor, size_t axis, Ints positions) {
  Shape shape = tensor.shape();
  shape[axis] = std::ssize(positions);
  Tensor result = Tensor::uninitialized(tensor.type(), shape);
  if (result.size() == 0) return result;
  IndexMap map = identity_map(shape);
  map[axis].positions = std::move(positions);
  copy_mapped(tensor, map, result);
  return result;
}

Tensor expanded(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return tensor;
  Tensor result = Tensor::uninitialized(tensor.type(), shape);
  copy_mapped(tensor, broadcast_map(tensor.shape(), shape), result);
  return result;
}

void DataMovementOp::compute(Inputs inputs, Outputs outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto map = index_map(inputs[0].shape(), inputs, i, outputs[i].shape());
    if (!map) fail(ErrorCode::Internal, "{} has no index map", name());
    copy_mapped(inputs[0], *map, outputs[i], fill_value(inputs));
  }
}

}  // namespace graphopt::ops
