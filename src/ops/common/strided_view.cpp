#include "ops/common/strided_view.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"

namespace graphopt::ops {

StridedView::StridedView(const Dims& source) : origin_(source.size()), axes_(source.size()) {
  for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
    const Dim& size = source[axis];
    if (size != 1) axes_[axis].push_back({axis, size.is_static() ? size.value() : Loop::kToEnd, 1});
  }
}

// The origin; then for each axis, the number of its loops and their members.
Ints StridedView::flattened() const {
  Ints flat(origin_.begin(), origin_.end());
  for (const Axis& loops : axes_) {
    flat.push_back(std::ssize(loops));
    for (const auto& [axis, count, step] : loops) flat.insert(flat.end(), {axis, count, step});
  }
  return flat;
}

StridedView StridedView::from(std::span<const int64_t> flat, size_t source_rank) {
  size_t next = 0;
  const auto require = [&](bool holds) {
    if (!holds)
      fail(ErrorCode::InvalidModel, "{} is no view of a tensor of rank {}", Ints(flat.begin(), flat.end()),
           source_rank);
  };
  const auto take = [&] {
    require(next < flat.size() && flat[next] >= INT32_MIN && flat[next] <= INT32_MAX);
    return flat[next++];
  };
  StridedView view;
  while (view.origin_.size() < source_rank) view.origin_.push_back(take());
  while (next < flat.size()) {
    Axis& loops = view.axes_.emplace_back();
    for (int64_t left = take(); left > 0; --left) {
      const Loop loop{take(), take(), take()};
      require(static_cast<size_t>(loop.axis) < source_rank &&
              (loop.count > 0 || (loop.count == Loop::kToEnd && loop.step > 0)));
      loops.push_back(loop);
    }
  }
  return view;
}

Dims StridedView::dims(const Dims& source) const {
  Dims dims(axes_.size(), 1);
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    for (const Loop& loop : axes_[axis]) dims[axis] = dims[axis] * loop.extent(source);
  }
  return dims;
}

bool StridedView::is_even(size_t axis, const Dims& source) const {
  const auto stride = [&](const Loop& loop) {
    return product(source.begin() + loop.axis + 1, source.end()) * loop.step;
  };
  const auto jumps = [&](const Loop& outer, const Loop& inner) {
    return stride(outer) != stride(inner) * inner.extent(source);
  };
  return std::ranges::adjacent_find(axes_[axis], jumps) == axes_[axis].end();
}

StridedView StridedView::transposed(const std::vector<size_t>& order) const {
  StridedView view = *this;
  for (size_t axis = 0; axis < order.size(); ++axis) view.axes_[axis] = axes_[order[axis]];
  return view;
}

std::optional<StridedView> StridedView::reshaped(const Dims& source, const Dims& dims) const {
  std::vector<Loop> left;
  for (const Axis& loops : axes_) left.insert(left.end(), loops.begin(), loops.end());
  StridedView view;
  view.origin_ = origin_;
  view.axes_.resize(dims.size());
  for (size_t axis = dims.size(); axis-- > 0;) {
    Axis& loops = view.axes_[axis];
    for (Dim taken = 1; taken != dims[axis]; taken = taken * loops.front().extent(source)) {
      if (left.empty()) return std::nullopt;
      Loop& next = left.back();
      loops.insert(loops.begin(), next);
      const Dim extent = next.extent(source);
      const std::optional<Dim> lacking = dims[axis].exact_divide(taken);
      if (lacking && lacking->is_static() && *lacking != extent && extent.exact_divide(*lacking)) {
        loops.front().count = lacking->value();
        next = {next.axis, next.count / lacking->value(), next.step * lacking->value()};
      } else {
        left.pop_back();
      }
    }
  }
  const bool is_used_up =
      std::ranges::all_of(left, [&](const Loop& loop) { return loop.extent(source) == 1; });
  return is_used_up ? std::optional(std::move(view)) : std::nullopt;
}

std::optional<StridedView> StridedView::expanded(const Dims& source, const Dims& dims) const {
  if (source.empty()) return std::nullopt;
  StridedView view = *this;
  view.axes_.insert(view.axes_.begin(), dims.size() - axes_.size(), Axis());
  const Dims own = view.dims(source);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (own[axis] == dims[axis]) continue;
    if (own[axis] != 1 || !dims[axis].is_static()) return std::nullopt;
    view.axes_[axis] = {{0, dims[axis].value(), 0}};
  }
  return view;
}

std::optional<StridedView> StridedView::sliced(size_t axis, int64_t first, int64_t count,
                                               int64_t step) const {
  if (axes_[axis].empty()) return *this;
  const Loop whole = axes_[axis].front();
  if (axes_[axis].size() > 1 || whole.count == Loop::kToEnd) return std::nullopt;
  StridedView view = *this;
  view.origin_[whole.axis] += first * whole.step;
  view.axes_[axis].clear();
  if (count > 1) view.axes_[axis].push_back({whole.axis, count, step * whole.step});
  return view;
}

}  // namespace graphopt::ops
