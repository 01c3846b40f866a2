#include <algorithm>

#include "cpu/microkernels/f32/resize_lrn.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/common/window.h"
#include "cpu/select/layouts.h"
#include "ops/common/parameters.h"
#include "ops/image/resize.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Linear and cubic Resize of images: first vertically into one row, and then horizontally.

namespace graphopt::cpu {
namespace {

using ResizeAxes = std::vector<ops::Resize::Axis>;

std::optional<ResizeAxes> interpolated_axes(const Node& node) {
  const auto* resize = node.op().as<ops::Resize>();
  const ir::Type& result = node.output()->type();
  if (resize == nullptr || !resize->only_mixes() || result.element() != ElementType::Float32 ||
      result.rank() < 3 || result.rank() > 4) {
    return std::nullopt;
  }
  const auto parameters = ops::known_parameters(node);
  if (!parameters) return std::nullopt;
  const ResizeAxes axes =
      resize->changed_axes(node.input(0)->type().shape(), ir::Inputs(*parameters), result.shape());
  return std::ranges::all_of(axes, [](const auto& axis) { return axis.index >= 2; }) ? std::optional(axes)
                                                                                     : std::nullopt;
}

/// Equally many taps for each position along an axis, whose elements are `step` apart.
class TapTable {
 public:
  TapTable(const Node& node, size_t axis, size_t positions, size_t step) {
    const ResizeAxes axes = *interpolated_axes(node);
    const auto changed = std::ranges::find(axes, axis, &ops::Resize::Axis::index);
    std::vector<std::vector<ops::Resize::Tap>> lists;
    for (int64_t position = 0; lists.size() < positions; ++position) {
      lists.push_back(changed != axes.end() ? node.op().as<ops::Resize>()->taps(position, *changed)
                                            : std::vector<ops::Resize::Tap>{{position, 1}});
      per_position_ = std::max(per_position_, lists.back().size());
    }
    for (const auto& list : lists) {
      const size_t end = taps_.size() + per_position_;
      for (const auto& [source, weight] : list) taps_.push_back({source * step, static_cast<float>(weight)});
      taps_.resize(end, {list.empty() ? 0 : taps_.back().offset, 0});
      if (node.exactness != ir::Exactness::Full) continue;
      for (const auto& tap : list) exact_weights_.push_back(tap.weight);
      exact_weights_.resize(end);
    }
  }

  void apply(const float* x, size_t first, size_t count, size_t length, float* y) const {
    if (exact_weights_.empty())
      return blend(x, &taps_[first * per_position_], per_position_, count, length, y);
    for (size_t position = first; position < first + count; ++position) {
      for (size_t i = 0; i < length; ++i) {
        double sum = 0;
        for (size_t tap = position * per_position_; tap < (position + 1) * per_position_; ++tap)
          sum += x[taps_[tap].offset + i] * exact_weights_[tap];
        *y++ = static_cast<float>(sum);
      }
    }
  }

 private:
  size_t per_position_ = 1;
  std::vector<Tap> taps_;
  std::vector<double> exact_weights_;  // Where exactness decides: as floats they do not add up to one.
};

class ResizeKernel final : public target::OpaqueKernel {
 public:
  ResizeKernel(const Node& node, Workers workers)
      : input_(images_of(node.input(0)->type(), region_of(node))),
        output_(images_of(node.output()->type(), region_of(node))),
        down_(node, node.output()->type().rank() - 2, output_.height, input_.row_floats()),
        across_(node, node.output()->type().rank() - 1, output_.width, input_.block),
        rows_(output_.count * output_.image_floats() / output_.row_floats()),
        parts_(std::clamp<size_t>(rows_ * output_.row_floats() / kElementsPerThread, 1, workers.threads())),
        workers_(workers) {
    info_ = {.name = "vector:interpolation", .scratch_bytes = parts_ * line_floats() * sizeof(float)};
  }

  void run(const KernelCall& call) const override {
    workers_.run(parts_, [&](size_t part) {
      float* line = reinterpret_cast<float*>(call.scratch) + part * line_floats();
      const Share rows(rows_, parts_, part);
      for (size_t row = rows.begin; row < rows.end; ++row) {
        const float* plane =
            call.input<float>(0) + row / output_.height * input_.height * input_.row_floats();
        down_.apply(plane, row % output_.height, 1, input_.row_floats(), line);
        across_.apply(line, 0, output_.width, output_.block,
                      call.output<float>() + row * output_.row_floats());
      }
    });
  }

 private:
  size_t line_floats() const { return round_up(input_.row_floats(), kLineFloats); }

  Images input_;
  Images output_;
  TapTable down_;
  TapTable across_;
  size_t rows_;
  size_t parts_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_resize(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (!interpolated_axes(node)) return std::nullopt;
  // Plain rows are blended one element at a time.
  return offer_through(node, region, region == Layout::Plain ? 3 * traffic_cost(node.output()->type()) : 0);
}

}  // namespace

const KernelDef kResize{.offer = offer_resize, .make = construct<ResizeKernel>};

}  // namespace graphopt::cpu
