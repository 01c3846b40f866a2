#include "cpu/ops/data_movement/places.h"

#include <algorithm>
#include <array>

#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/cost_model.h"
#include "ops/common/axes.h"

namespace graphopt::cpu {
namespace {

/// As ops::resolve_index(), with no branch on the sign.
size_t position_of_index(int64_t index, int64_t length) {
  const auto position = static_cast<size_t>(index + (index < 0 ? length : 0));
  if (position >= static_cast<size_t>(length)) [[unlikely]]
    return ops::resolve_index(index, length);
  return position;
}

template <class Places, class Visit>
void visit_places(const Places& places, Indices indices, Share items, Visit visit) {
  if (indices.are_long) return places.for_each(static_cast<const int64_t*>(indices.data), items, visit);
  places.for_each(static_cast<const int32_t*>(indices.data), items, visit);
}

template <class Places>
void list_places(const Places& places, Indices indices, Share items, size_t* list) {
  visit_places(places, indices, items,
               [list, first = items.begin](size_t item, size_t place) { list[item - first] = place; });
}

template <class Places>
void gather_from_places(const Places& places, Indices indices, Share items, const SliceCopy& copy) {
  constexpr size_t kWidestElement = 16;
  with_constant_size<kWidestElement>(copy.slice_bytes, [&](auto size) {
    visit_places(places, indices, items, [from = copy.from, to = copy.to, size](size_t item, size_t place) {
      copy_bytes(from + place * size, to + item * size, size);
    });
  });
}

/// Inlined for a constant rank, it draws a false warning from GCC about uninitialized memory.
[[gnu::noinline]] LoopNest nest_of_items(std::span<const int64_t> extents,
                                         std::span<const int64_t> data_strides,
                                         std::span<const int64_t> index_strides) {
  return LoopNest(extents, {data_strides, index_strides});
}

}  // namespace

AxisPlaces AxisPlaces::shared_by_rows(int64_t rows, int64_t length, int64_t count) {
  using Pair = std::array<int64_t, 2>;
  return {nest_of_items(Pair{rows, count}, Pair{length, 0}, Pair{0, 1}), static_cast<size_t>(rows * count),
          length, 1};
}

AxisPlaces AxisPlaces::of_elements(const PerAxis& data, const PerAxis& indices, size_t axis) {
  PerAxis strides = broadcasting_strides(data, data.size());
  const int64_t stride = std::exchange(strides[axis], 0);
  return {nest_of_items(indices, strides, broadcasting_strides(indices, indices.size())),
          static_cast<size_t>(ops::size_of(indices)), data[axis], static_cast<size_t>(stride)};
}

// The members are copied, as a store of bytes could change them for all the compiler knows.
template <class Index, class Visit>
void AxisPlaces::for_each(const Index* indices, Share items, Visit visit) const {
  const int64_t length = length_;
  const size_t stride = stride_;
  const size_t columns = nest_.columns();
  const size_t plane = columns * nest_.rows();
  const size_t data_step = nest_.column_step(0);
  const size_t index_step = nest_.column_step(1);
  const size_t data_row_step = nest_.row_step(0);
  const size_t index_row_step = nest_.row_step(1);
  const bool is_along_rows = data_step == 0 && index_step == 1 && stride == 1;
  for (size_t item = items.begin; item < items.end;) {
    const size_t plane_end = std::min(items.end, (item / plane + 1) * plane);
    size_t column = item % columns;
    size_t data_row = nest_.offset(0, item - column);
    size_t index_row = nest_.offset(1, item - column);
    for (; item < plane_end; data_row += data_row_step, index_row += index_row_step, column = 0) {
      const size_t count = std::min(plane_end - item, columns - column);
      const Index* index = indices + index_row + column * index_step;
      if (is_along_rows) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; ++i) visit(item + i, data_row + position_of_index(index[i], length));
      } else {
        for (size_t i = 0, start = data_row + column * data_step; i < count; ++i, start += data_step)
          visit(item + i, start + position_of_index(index[i * index_step], length) * stride);
      }
      item += count;
    }
  }
}

void AxisPlaces::locate(Indices indices, Share items, size_t* places) const {
  list_places(*this, indices, items, places);
}

void AxisPlaces::gather(Indices indices, Share items, const SliceCopy& copy) const {
  gather_from_places(*this, indices, items, copy);
}

void AxisPlaces::scatter(Indices indices, Share items, const SliceCopy& copy) const {
  with_constant_size<sizeof(int64_t)>(copy.slice_bytes, [&](auto size) {
    visit_places(*this, indices, items, [from = copy.from, to = copy.to, size](size_t item, size_t place) {
      copy_bytes(from + item * size, to + place * size, size);
    });
  });
}

TuplePlaces::TuplePlaces(const Operands& operands, size_t batch_dims) {
  const ir::Type& data = operands.input(0);
  const ir::Type& tuples = operands.input(1);
  const size_t indexed = batch_dims + tuples.dims().back().value();
  for (size_t axis = batch_dims; axis < indexed; ++axis) lengths_.push_back(data.dims()[axis].value());
  count_ = size_of_axes(tuples, 0, tuples.rank() - 1);
  per_batch_ = size_of_axes(tuples, batch_dims, tuples.rank() - 1);
  slice_bytes_ = size_of_axes(data, indexed, data.rank()) * element_bytes(data);
}

template <class Index, class Visit>
void TuplePlaces::for_each(const Index* indices, Share items, Visit visit) const {
  const std::span<const int64_t> lengths = lengths_;
  const Index* index = indices + items.begin * lengths.size();
  for (size_t item = items.begin; item < items.end;) {
    const size_t batch = item / per_batch_;
    for (const size_t end = std::min(items.end, (batch + 1) * per_batch_); item < end; ++item) {
      size_t place = batch;
      for (const int64_t length : lengths) place = place * length + position_of_index(*index++, length);
      visit(item, place);
    }
  }
}

void TuplePlaces::locate(Indices indices, Share items, size_t* places) const {
  list_places(*this, indices, items, places);
}

void TuplePlaces::gather(Indices indices, Share items, const SliceCopy& copy) const {
  gather_from_places(*this, indices, items, copy);
}

int64_t size_of_axes(const ir::Type& type, size_t first, size_t end) {
  int64_t size = 1;
  for (size_t axis = first; axis < end; ++axis) size *= type.dims()[axis].value();
  return size;
}

double lookup_microseconds(size_t lookups, size_t slice_bytes) {
  constexpr double kLookupsPerMicrosecond = 1500;
  return streaming_microseconds(2 * lookups * slice_bytes) + product_of(lookups) / kLookupsPerMicrosecond;
}

}  // namespace graphopt::cpu
