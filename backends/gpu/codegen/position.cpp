#include "gpu/codegen/position.h"

#include <algorithm>
#include <numeric>

#include "gpu/codegen/scalars.h"

namespace graphopt::gpu::codegen {
namespace {

Extent stride_on(const Extents& strides, size_t axis) {
  return axis < strides.size() ? strides[axis] : Extent();
}

/// Windows with a stride of 2 end at the next channel only if the image's height is even. The known divisors
/// tell that from what holds at every size.
bool are_alike(const Extent& a, const Extent& b) { return a == b && a.divisor() == b.divisor(); }

}  // namespace

Walk::Walk(const Extents& shape, const Axes& axes) {
  for (const size_t axis : axes) {
    if (shape[axis].is_free() || shape[axis].value() > 1) legs_.insert(legs_.begin(), {axis, shape[axis]});
  }
}

Extent Walk::count() const {
  Extent count = 1;
  for (const Leg& leg : legs_) count *= leg.size;
  return count;
}

Index Walk::offset(const Index& counter, const Extents& strides) const {
  Index offset;
  Extent period = 1;
  for (auto leg = legs_.begin(); leg != legs_.end();) {
    const Extent stride = stride_on(strides, leg->axis);
    Extent length = 1;
    for (; leg != legs_.end() && are_alike(stride_on(strides, leg->axis), stride * length); ++leg)
      length *= leg->size;
    const Index steps = counter / period;
    offset = (leg == legs_.end() ? steps : steps % length) * stride + offset;
    period *= length;
  }
  return offset;
}

int64_t Walk::first_stride(const Extents& strides) const {
  return legs_.empty() ? 0 : stride_on(strides, legs_.front().axis).value();
}

int64_t Walk::adjacent_steps(const TensorView& view) const {
  Axes others = memory_order(view);
  Extent length = 1;
  for (const Leg& leg : legs_) {
    if (stride_on(view.strides, leg.axis) != length) break;
    length *= leg.size;
    std::erase(others, leg.axis);
  }
  int64_t steps = std::gcd(length.divisor(), view.origin.divisor());
  for (const size_t axis : others) steps = std::gcd(steps, view.strides[axis].divisor());
  return steps;
}

int64_t Walk::resting_steps(const Extents& strides) const {
  int64_t steps = 1;
  for (const Leg& leg : legs_) {
    if (stride_on(strides, leg.axis) != 0) break;
    steps *= leg.size.divisor();
  }
  return steps;
}

bool Walk::keeps_bounds(const Source& source) const {
  return std::ranges::all_of(
      source.bounds, [&](const Bound& bound) { return resting_steps(bound.strides) % kFloat4Lanes == 0; });
}

bool Walk::moves_as_float4(const Source& source) const {
  return is_stored_real(source.view.element) && adjacent_steps(source.view) % kFloat4Lanes == 0 &&
         keeps_bounds(source);
}

bool Walk::reads_as_float4(const Source& source) const {
  return moves_as_float4(source) ||
         (resting_steps(source.view.strides) % kFloat4Lanes == 0 && keeps_bounds(source));
}

Position Position::with(const Index& counter, const Walk& walk, int64_t lanes) const {
  Position position = *this;
  position.counters_.push_back({counter, walk});
  if (lanes > 1) {
    position.lanes_ = lanes;
    position.lane_walk_ = walk;
  }
  return position;
}

Position Position::provided(std::string condition) const {
  Position position = *this;
  position.conditions_.push_back(std::move(condition));
  return position;
}

Index Position::offset(const Extents& strides) const {
  Index offset;
  for (const Counter& counter : counters_) offset = offset + counter.walk.offset(counter.value, strides);
  return offset;
}

std::string Position::inside(const std::vector<Bound>& bounds) const {
  std::vector<std::string> conditions = conditions_;
  for (const Bound& bound : bounds)
    conditions.push_back(below(offset(bound.strides) + bound.origin, bound.limit));
  return all_of(std::move(conditions));
}

}  // namespace graphopt::gpu::codegen
