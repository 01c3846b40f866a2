#include "ops/rearrangement.h"

#include <cstring>

#include "ops/axes.h"

namespace graphopt::ops {

IndexMap identity_map(const Shape& shape) { return broadcast_map(shape, shape); }

IndexMap broadcast_map(const Shape& from, const Shape& to) {
  const size_t added = to.size() - from.size();
  IndexMap map;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool repeats = axis < added || from[axis - added] != to[axis];
    map.push_back({axis < added ? SourceAxis::kNew : axis - added,
                   repeats ? Ints(to[axis]) : first_integers(to[axis])});
  }
  return map;
}

void copy_mapped(const Tensor& from, const IndexMap& map, Tensor& to, const Tensor& fill) {
  const size_t width = bit_width(from.type()) / 8;
  const Ints strides = strides_of(from.shape());
  const Tensor filler = fill ? fill : Tensor(from.type(), {});
  const auto* source = static_cast<const std::byte*>(from.raw_data());
  auto* destination = static_cast<std::byte*>(to.mutable_raw_data());

  Shape shape;
  for (const SourceAxis& axis : map) shape.push_back(std::ssize(axis.positions));
  for_each_index(shape, [&](const Ints& index) {
    int64_t offset = 0;
    bool is_filled = false;
    for (size_t i = 0; i < map.size(); ++i) {
      const int64_t position = map[i].positions[index[i]];
      is_filled |= position == SourceAxis::kFill;
      if (map[i].axis != SourceAxis::kNew) offset += position * strides[map[i].axis];
    }
    std::memcpy(destination, is_filled ? filler.raw_data() : source + offset * width, width);
    destination += width;
  });
}

Tensor expanded(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return tensor;
  Tensor result = Tensor::uninitialized(tensor.type(), shape);
  copy_mapped(tensor, broadcast_map(tensor.shape(), shape), result);
  return result;
}

void Rearrangement::compute(Inputs inputs, Outputs outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto map = index_map(inputs[0].shape(), inputs, i, outputs[i].shape());
    if (!map) fail(ErrorCode::Internal, "{} has no index map", name());
    copy_mapped(inputs[0], *map, outputs[i], fill_value(inputs));
  }
}

}  // namespace graphopt::ops
