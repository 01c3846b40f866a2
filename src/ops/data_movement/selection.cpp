#include "ops/data_movement/selection.h"

#include <algorithm>
#include <map>

#include "ops/common/axes.h"
#include "ops/elementwise/elementwise.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

/// With no axis, the tensor is taken as a list.
std::pair<Tensor, size_t> along(const Tensor& tensor, std::optional<int64_t> axis) {
  if (axis) return {tensor, resolve_axis(*axis, tensor.shape().size())};
  return {tensor.reshaped({static_cast<int64_t>(tensor.size())}), 0};
}

Dims with_unknown_length(Dims dims, std::optional<int64_t> axis) {
  if (!axis) return {Dim::unknown()};
  dims[resolve_axis(*axis, dims.size())] = Dim::unknown();
  return dims;
}

struct NonZero : Definition<NonZero, ir::SelfSizingOp> {
  static constexpr std::string_view kName = "NonZero";

  static Signature describe() { return {.inputs = {kData}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int64;
  }

  void infer(Inference& inference) const override {
    inference.set_dims({std::ssize(inference.dims(0)), Dim::unknown()});
  }

  static Ints offsets_of_nonzero(const Tensor& x) {
    const bool has_strings = x.type() == ElementType::String;
    const auto parts = has_strings ? std::vector<double>() : read_elements<double>(as_real(x));
    const size_t width = parts.size() / std::max<size_t>(x.size(), 1);
    Ints offsets;
    for (size_t i = 0; i < x.size(); ++i) {
      if (has_strings ? !x.data<std::string>()[i].empty()
                      : parts[i * width] != 0 || parts[(i + 1) * width - 1] != 0)
        offsets.push_back(static_cast<int64_t>(i));
    }
    return offsets;
  }

  std::vector<Tensor> produce(Inputs inputs, size_t /*output_count*/) const override {
    const Shape& shape = inputs[0].shape();
    const Ints offsets = offsets_of_nonzero(inputs[0]);
    const Ints strides = strides_of(shape);
    Ints coordinates;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      for (const int64_t offset : offsets) coordinates.push_back(offset / strides[axis] % shape[axis]);
    }
    return {make_tensor(ElementType::Int64, {std::ssize(shape), std::ssize(offsets)}, coordinates)};
  }
};

/// The positions of equal slices, in the slices' order. An element is `width` neighbouring values.
template <class T>
std::vector<Ints> equal_slices(std::span<const T> values, const AxisSplit& split, int64_t width = 1) {
  const auto precedes = [&](int64_t a, int64_t b) {
    for (int64_t i = 0; i < split.rows() * width; ++i) {
      const T& x = values[split.offset(i / width, a) * width + i % width];
      const T& y = values[split.offset(i / width, b) * width + i % width];
      if (sorts_before(x, y) || sorts_before(y, x)) return sorts_before(x, y);
    }
    return false;
  };
  std::map<int64_t, Ints, decltype(precedes)> found(precedes);
  for (int64_t position = 0; position < split.length; ++position) found[position].push_back(position);
  std::vector<Ints> groups;
  groups.reserve(found.size());
  for (auto& [first, positions] : found) groups.push_back(std::move(positions));
  return groups;
}

std::vector<Ints> equal_slices(const Tensor& data, const AxisSplit& split) {
  if (data.type() == ElementType::String)
    return equal_slices(std::span(data.data<std::string>(), data.size()), split);
  const Tensor parts = as_real(data);
  return with_wide_type(parts.type(), [&]<class Wide>(Wide) {
    return equal_slices<Wide>(read_elements<Wide>(parts), split, parts.type() == data.type() ? 1 : 2);
  });
}

}  // namespace

void Compress::infer(Inference& inference) const {
  inference.require_rank(1, 1);
  inference.set_dims(with_unknown_length(inference.dims(0), axis));
}

std::vector<Tensor> Compress::produce(Inputs inputs, size_t /*output_count*/) const {
  const auto [data, cut] = along(inputs[0], axis);
  Ints kept = NonZero::offsets_of_nonzero(inputs[1]);
  if (!kept.empty()) resolve_index(kept.back(), data.shape()[cut]);
  return {picked(data, cut, std::move(kept))};
}

void Unique::infer(Inference& inference) const {
  inference.set_dims(with_unknown_length(inference.dims(0), axis));
  for (size_t i = 1; i < inference.output_count(); ++i) inference.set_unknown_dims(1, i);
}

std::vector<Tensor> Unique::produce(Inputs inputs, size_t /*output_count*/) const {
  const auto [data, cut] = along(inputs[0], axis);
  std::vector<Ints> groups = equal_slices(data, split_at(data.shape(), cut));
  if (!sorted) std::ranges::sort(groups);
  Ints firsts;
  Ints counts;
  Ints inverse(data.shape()[cut]);
  for (const Ints& positions : groups) {
    for (const int64_t position : positions) inverse[position] = std::ssize(firsts);
    firsts.push_back(positions.front());
    counts.push_back(std::ssize(positions));
  }
  return {picked(data, cut, firsts), make_list(firsts), make_list(inverse), make_list(counts)};
}

void add_selection_ops(Registry& registry) { registry.add<NonZero, Compress, Unique>(); }

}  // namespace graphopt::ops
