#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/microkernels/f32/axis_filters.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/image/resize_axes.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

// Nearest Resize along the last axis of a plain tensor, where a strided copy would move one element at a
// time.

namespace graphopt::cpu {
namespace {

constexpr int64_t kMostListedPositions = 1 << 16;

/// Each row of the result picks from one row of the input.
class NearestRows {
 public:
  NearestRows(const Operands& operands, const ResizeAxes& changed) {
    const ops::Resize& op = *operands.node().op().as<ops::Resize>();
    const AxisStrides strides = dense_strides(operands.input(0));
    for (const int64_t extent : logical_extents(operands.output()))
      axes_.push_back({static_cast<size_t>(extent), static_cast<size_t>(strides[axes_.size()].value())});
    for (const ops::Resize::Axis& axis : changed) {
      for (int64_t position = 0; position < axis.output; ++position)
        axes_[axis.index].sources.push_back(static_cast<int32_t>(op.nearest(position, axis)));
    }
    columns_ = std::move(axes_.back().sources);
    if (columns_.empty()) {
      columns_.resize(axes_.back().extent);
      std::iota(columns_.begin(), columns_.end(), 0);
    }
    axes_.pop_back();
    if (axes_.empty()) axes_.push_back({1, 0});
  }

  size_t columns() const { return columns_.size(); }

  void operator()(const KernelCall& call, size_t row, size_t end) const {
    std::array<const float*, 256> sources;
    const Axis& down = axes_.back();
    for (size_t count = 0; row < end; row += count) {
      count = std::min(sources.size(), end - row);
      for (size_t i = 0; i < count;) {
        const float* plane = call.input<float>(0) + plane_offset((row + i) / down.extent);
        for (size_t top = (row + i) % down.extent; i < count && top < down.extent; ++top)
          sources[i++] = plane + down.offset(top);
      }
      filters::pick(std::span(sources).first(count), columns_, call.output<float>() + row * columns());
    }
  }

 private:
  struct Axis {
    size_t extent;
    size_t stride;
    std::vector<int32_t> sources = {};  ///< Empty if it is unchanged.

    size_t offset(size_t position) const { return (sources.empty() ? position : sources[position]) * stride; }
  };

  size_t plane_offset(size_t plane) const {
    size_t offset = 0;
    for (size_t axis = axes_.size() - 1; axis-- > 0; plane /= axes_[axis].extent)
      offset += axes_[axis].offset(plane % axes_[axis].extent);
    return offset;
  }

  std::vector<Axis> axes_;
  std::vector<int32_t> columns_;
};

bool can_list_positions(const ResizeAxes& axes) {
  return std::ranges::all_of(axes, [](const ops::Resize::Axis& axis) {
    return axis.output <= kMostListedPositions && axis.input <= INT32_MAX / 2;
  });
}

class NearestResizeKernel final : public target::Kernel {
 public:
  NearestResizeKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_ = {.name = "vector:nearest", .prepacked_inputs = size_operands(node)};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto axes = changed_axes(*operands.node().op().as<ops::Resize>(), operands);
    if (!axes || operands.output().is_empty() || !can_list_positions(*axes)) return std::nullopt;
    NearestRows rows(operands, *axes);
    const size_t bytes = operands.output().byte_size();
    const size_t count = bytes / sizeof(float) / rows.columns();
    return split(count, streaming_microseconds(2 * bytes), threads_, std::move(rows));
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_nearest_resize(const Node& node, Layout region,
                                                const KernelContext& /*context*/) {
  const auto* resize = node.op().as<ops::Resize>();
  const ir::Type& result = node.output()->type();
  if (resize == nullptr || !resize->only_picks() || region != Layout::Plain ||
      result.element() != ElementType::Float32 || result.rank() == 0)
    return std::nullopt;
  const Operands operands = symbolic_operands(node);
  const auto axes = changed_axes(*resize, operands);
  const bool fits = axes
                        ? can_list_positions(*axes)
                        : node.has_free_sizes() && result.dims().back().typical() <= kMostListedPositions / 8;
  if (!fits || keeps_axis(*resize, operands, result.rank() - 1)) return std::nullopt;
  return offer_through(node, region, traffic_cost(result) / 2);
}

}  // namespace

const KernelDef kNearestResize{
    .offer = offer_nearest_resize, .make = construct<NearestResizeKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
