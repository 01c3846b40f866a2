#include "ops/data_movement/indexing.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"

// Ops that read or write single elements, or slices, at places that a tensor gives.

namespace graphopt::ops {
namespace {

/// Runs of `length` neighbouring elements within a tensor.
struct Places {
  Ints starts;
  int64_t length = 1;
};

void check_element_indices(const Inference& inference, int64_t axis) {
  const Dims& data = inference.dims(0);
  inference.require_rank(1, data.size());
  for (size_t a = 0; a < data.size(); ++a) {
    if (a != resolve_axis(axis, data.size()) && (inference.dims(1)[a] - data[a]).at_least(1))
      inference.reject("its indices {} reach past the data {}", inference.dims(1), data);
  }
}

/// Each index stands at its own place, but for `axis`.
Places element_places(const Shape& data, const Tensor& indices, int64_t axis) {
  const size_t along = resolve_axis(axis, data.size());
  const Ints strides = strides_of(data);
  Places places{read_elements<int64_t>(indices)};
  auto start = places.starts.begin();
  for_each_index(indices.shape(), [&](const Ints& index) {
    *start = offset_of(index, strides) + (resolve_index(*start, data[along]) - index[along]) * strides[along];
    ++start;
  });
  return places;
}

/// The dimensions of all slices that the tuples in input 1 pick; nothing if a tuple's length is not known.
std::optional<Dims> slice_dims(const Inference& inference, int64_t batch_dims) {
  const Dims& data = inference.dims(0);
  Dims dims = inference.dims(1);
  if (batch_dims < 0 || batch_dims >= std::ssize(dims)) inference.reject("its indices need more axes");
  if (!dims.back().is_static()) return std::nullopt;
  const int64_t indexed = batch_dims + dims.back().value();
  if (indexed > std::ssize(data)) inference.reject("its indices {} name more axes than {} has", dims, data);
  for (int64_t a = 0; a < batch_dims; ++a) inference.unify(dims[a], data[a], "the batch dimensions");
  dims.pop_back();
  dims.insert(dims.end(), data.begin() + indexed, data.end());
  return dims;
}

Places slice_places(const Shape& data, const Tensor& indices, int64_t batch_dims) {
  const Ints tuples = read_elements<int64_t>(indices);
  const Ints strides = strides_of(data);
  const int64_t indexed = batch_dims + indices.shape().back();
  Places places{{}, size_of(std::span(data).subspan(indexed))};
  auto next = tuples.begin();
  for_each_index({indices.shape().begin(), indices.shape().end() - 1}, [&](const Ints& index) {
    int64_t start = 0;
    for (int64_t a = 0; a < indexed; ++a)
      start += (a < batch_dims ? index[a] : resolve_index(*next++, data[a])) * strides[a];
    places.starts.push_back(start);
  });
  return places;
}

void gather(const Tensor& data, const Places& places, Tensor& result) {
  for (size_t i = 0; i < places.starts.size(); ++i)
    copy_elements(data, places.starts[i], result, i * places.length, places.length);
}

template <class Wide>
Wide merged_update(Merge merge, Wide old, Wide update) {
  if (merge == Merge::Add) return Add::apply(old, update);
  if (merge == Merge::Mul) return Mul::apply(old, update);
  return merge == Merge::Max ? Max::apply(old, update) : Min::apply(old, update);
}

/// Of several updates for one place, the last replaces the others.
void scatter(const Tensor& data, const Places& places, const Tensor& updates, Merge merge, Tensor& result) {
  if (merge == Merge::Replace) {
    copy_elements(data, result);
    for (size_t i = 0; i < places.starts.size(); ++i)
      copy_elements(updates, i * places.length, result, places.starts[i], places.length);
    return;
  }
  with_wide_type(data.type(), [&]<class Wide>(Wide) {
    std::vector<Wide> values = read_elements<Wide>(data);
    const std::vector<Wide> given = read_elements<Wide>(updates);
    for (size_t i = 0; i < given.size(); ++i) {
      Wide& value = values[places.starts[i / places.length] + i % places.length];
      value = merged_update(merge, value, given[i]);
    }
    write_elements(result, values);
  });
}

}  // namespace

void GatherElements::infer(Inference& inference) const {
  resolve_axis(axis, inference.rank(0));
  check_element_indices(inference, axis);
  inference.set_dims(inference.dims(1));
}

void GatherElements::compute(Inputs inputs, Outputs outputs) const {
  gather(inputs[0], element_places(inputs[0].shape(), inputs[1], axis), outputs[0]);
}

void GatherNd::infer(Inference& inference) const {
  if (auto dims = slice_dims(inference, batch_dims)) inference.set_dims(*std::move(dims));
}

void GatherNd::compute(Inputs inputs, Outputs outputs) const {
  gather(inputs[0], slice_places(inputs[0].shape(), inputs[1], batch_dims), outputs[0]);
}

void ScatterNd::infer(Inference& inference) const {
  if (const auto dims = slice_dims(inference, 0)) inference.require_dims(2, *dims);
  inference.set_dims(inference.dims(0));
}

void ScatterNd::compute(Inputs inputs, Outputs outputs) const {
  scatter(inputs[0], slice_places(inputs[0].shape(), inputs[1], 0), inputs[2], merge, outputs[0]);
}

void Trilu::infer(Inference& inference) const {
  if (inference.rank(0) < 2) inference.reject("its input must hold matrices");
  inference.require_scalar(1);
  inference.set_dims(inference.dims(0));
}

void Trilu::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const auto [matrices, rows, columns] = split_at(shape, shape.size() - 2);
  const int64_t k = std::clamp(inputs[1] ? read_scalar<int64_t>(inputs[1]) : 0, -rows, columns);
  copy_elements(Tensor(inputs[0].type(), shape), outputs[0]);
  for (int64_t row = 0; row < matrices * rows; ++row) {
    const int64_t edge = std::clamp<int64_t>(row % rows + k + (upper ? 0 : 1), 0, columns);
    const int64_t first = row * columns + (upper ? edge : 0);
    copy_elements(inputs[0], first, outputs[0], first, upper ? columns - edge : edge);
  }
}

void ScatterElements::infer(Inference& inference) const {
  resolve_axis(axis, inference.rank(0));
  check_element_indices(inference, axis);
  inference.require_dims(2, inference.dims(1));
  inference.set_dims(inference.dims(0));
}

void ScatterElements::compute(Inputs inputs, Outputs outputs) const {
  scatter(inputs[0], element_places(inputs[0].shape(), inputs[1], axis), inputs[2], merge, outputs[0]);
}

void TensorScatter::infer(Inference& inference) const {
  Dims update = inference.dims(0);
  const size_t along = resolve_axis(axis, update.size());
  if (along == 0) inference.reject("its axis cannot be the batch");
  update[along] = Dim::unknown();
  inference.require_dims(1, update);
  inference.require_dims(2, {update[0]});
  inference.set_dims(inference.dims(0));
}

int64_t TensorScatter::first_position(int64_t index, int64_t length, int64_t capacity) const {
  if (index < 0 || (mode == Mode::Linear && index > capacity - length))
    fail(ErrorCode::InvalidInput, "{} entries at the index {} are out of range for the size {}", length,
         index, capacity);
  return index % capacity;
}

void TensorScatter::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const size_t along = resolve_axis(axis, shape.size());
  const auto [outer, capacity, inner] = split_at(shape, along);
  const int64_t length = inputs[1].shape()[along];
  const Ints firsts = inputs[2] ? read_elements<int64_t>(inputs[2]) : Ints(shape[0]);
  Places places{{}, inner};
  for (int64_t row = 0; row < outer; ++row) {
    const int64_t first = first_position(firsts[row / (outer / shape[0])], length, capacity);
    for (int64_t i = 0; i < length; ++i)
      places.starts.push_back((row * capacity + (first + i) % capacity) * inner);
  }
  scatter(inputs[0], places, inputs[1], Merge::Replace, outputs[0]);
}

void OneHot::infer(Inference& inference) const {
  inference.require_dims(2, {2});
  Dims dims = inference.dims(0);
  dims.insert(dims.begin() + static_cast<int64_t>(resolve_axis(axis, dims.size() + 1)), inference.size_in(1));
  inference.set_dims(std::move(dims));
}

void OneHot::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = outputs[0].shape();
  const auto [outer, depth, inner] = split_at(shape, resolve_axis(axis, shape.size()));
  const Ints indices = read_elements<int64_t>(inputs[0]);
  for (int64_t i = 0; i < outer * depth * inner; ++i) {
    const int64_t index = indices[i / inner / depth * inner + i % inner];
    const int64_t position = i / inner % depth;
    copy_elements(inputs[2], index == position || index == position - depth ? 1 : 0, outputs[0], i);
  }
}

void ReverseSequence::infer(Inference& inference) const {
  if (inference.rank(0) < 2 || std::min(batch_axis, time_axis) != 0 || std::max(batch_axis, time_axis) != 1)
    inference.reject("batch and time must be the first two axes");
  inference.require_dims(1, {inference.dims(0)[batch_axis]});
  inference.set_dims(inference.dims(0));
}

void ReverseSequence::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const Ints lengths = read_elements<int64_t>(inputs[1]);
  Places places{{}, split_at(shape, 1).inner};
  for_each_index({shape[0], shape[1]}, [&](const Ints& index) {
    const int64_t length = checked_length(lengths[index[batch_axis]], shape[time_axis]);
    Ints source = index;
    if (index[time_axis] < length) source[time_axis] = length - 1 - index[time_axis];
    places.starts.push_back((source[0] * shape[1] + source[1]) * places.length);
  });
  gather(inputs[0], places, outputs[0]);
}

void add_indexing_ops(Registry& registry) {
  registry.add<GatherElements, GatherNd, ScatterElements, ScatterNd, TensorScatter, OneHot, Trilu,
               ReverseSequence>();
}

}  // namespace graphopt::ops
