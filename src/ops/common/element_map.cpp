#include "ops/common/element_map.h"

#include <algorithm>

#include "base/fail.h"
#include "ops/common/axes.h"

namespace graphopt::ops {
namespace {

/// Two neighbouring axes as one.
Ints merged(const Ints& outer, const Ints& inner) {
  Ints offsets(outer.size() * inner.size());
  for (auto next = offsets.begin(); const int64_t start : outer)
    next = std::ranges::transform(inner, next, [&](int64_t offset) { return start + offset; }).out;
  return offsets;
}

/// Takes an outer axis of this length off `rest`.
std::optional<Ints> split_off(Ints& rest, size_t length) {
  const size_t stride = rest.size() / length;
  Ints outer(length);
  for (size_t i = 0; i < length; ++i) outer[i] = rest[i * stride];
  Ints inner(rest.data(), rest.data() + stride);
  if (merged(outer, inner) != rest) return std::nullopt;
  rest = std::move(inner);
  return outer;
}

std::optional<int64_t> step_of(const Ints& offsets) {
  const int64_t step = offsets.size() > 1 ? offsets[1] : 1;
  const auto is_uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  return std::ranges::adjacent_find(offsets, is_uneven) == offsets.end() ? std::optional(step) : std::nullopt;
}

}  // namespace

Ints MatrixBatch::flattened() const {
  Ints flat{rows, columns, row_step, column_step};
  std::ranges::copy(offsets, std::back_inserter(flat));
  return flat;
}

MatrixBatch MatrixBatch::from(const Ints& flat) {
  if (flat.size() <= 4) fail(ErrorCode::InvalidModel, "{} is no stack of matrices", flat);
  return {flat[0], flat[1], flat[2], flat[3], {flat.begin() + 4, flat.end()}};
}

ElementMap::ElementMap(const Shape& shape) {
  const Ints strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t& offset : axes_.emplace_back(first_integers(shape[axis]))) offset *= strides[axis];
  }
}

std::optional<ElementMap> ElementMap::mapped(const IndexMap& map) const {
  ElementMap result;
  result.start_ = start_;
  for (const auto& [axis, positions] : map) {
    if (std::ranges::count(positions, SourceAxis::kFill) > 0) return std::nullopt;
    Ints& offsets = result.axes_.emplace_back(positions.size());
    if (axis == SourceAxis::kNew) continue;
    const int64_t first = axes_[axis][positions[0]];
    result.start_ += first;
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = axes_[axis][positions[i]] - first;
  }
  return result;
}

std::optional<ElementMap> ElementMap::reshaped(const Shape& shape) const {
  constexpr size_t kLongestAxis = size_t{1} << 20;
  ElementMap result;
  result.start_ = start_;
  Ints rest{0};
  for (auto next = axes_.begin(); const int64_t length : shape) {
    for (; rest.size() % length != 0; ++next) {
      if (rest.size() * next->size() > kLongestAxis) return std::nullopt;
      rest = merged(rest, *next);
    }
    auto axis = split_off(rest, length);
    if (!axis) return std::nullopt;
    result.axes_.push_back(*std::move(axis));
  }
  return result;
}

std::optional<MatrixBatch> ElementMap::matrices(const Shape& batch) const {
  if (axes_.size() < 2) return std::nullopt;
  const size_t leading = axes_.size() - 2;
  const auto row_step = step_of(axes_[leading]);
  const auto column_step = step_of(axes_.back());
  if (!row_step || !column_step) return std::nullopt;
  Ints offsets{start_};
  for (size_t axis = 0; axis < batch.size(); ++axis) {
    const Ints* own = axis + leading >= batch.size() ? &axes_[axis + leading - batch.size()] : nullptr;
    offsets = merged(offsets, own != nullptr && own->size() > 1 ? *own : Ints(batch[axis]));
  }
  return MatrixBatch{std::ssize(axes_[leading]), std::ssize(axes_.back()), *row_step, *column_step,
                     std::move(offsets)};
}

}  // namespace graphopt::ops
