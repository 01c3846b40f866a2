#include <algorithm>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/common/window.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/image/axis_taps.h"
#include "cpu/ops/image/resize_axes.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Linear and cubic Resize of images: first vertically into one row, and then horizontally.

namespace graphopt::cpu {
namespace {

/// A task makes one block of columns in some of the rows. An ordinary image is one block wide.
class Interpolation {
 public:
  Interpolation(const Operands& operands, const ResizeAxes& axes, int threads)
      : input_(images_of(operands.input(0), operands.input(0).layout())),
        output_(images_of(operands.output(), operands.output().layout())),
        down_(taps_along(operands, axes, operands.output().rank() - 2, output_.height, input_.row_floats())),
        across_(taps_along(operands, axes, operands.output().rank() - 1, output_.width, input_.block)),
        rows_(output_.count * output_.image_floats() / output_.row_floats()),
        blocks_(divide_up(output_.width, across_.block())),
        bands_(divide_up(target::tasks_for(rows_ * blocks_, microseconds(), threads), blocks_)) {}

  Phase phase() && {
    return {
        .tasks = bands_ * blocks_,
        .microseconds = microseconds(),
        .thread_scratch_bytes = down_.scratch_bytes() + across_.scratch_bytes() +
                                (down_.changes_axis() ? input_.row_floats() * sizeof(float) : 0),
        .run = [self = std::move(*this)](const KernelCall& call, const Task& task) { self.run(call, task); }};
  }

 private:
  static AxisTaps taps_along(const Operands& operands, const ResizeAxes& axes, size_t axis, size_t positions,
                             size_t step) {
    const auto changed = std::ranges::find(axes, axis, &ops::Resize::Axis::index);
    const Node& node = operands.node();
    return {*node.op().as<ops::Resize>(), changed != axes.end() ? &*changed : nullptr, positions, step,
            node.exactness == ir::Exactness::Full};
  }

  double microseconds() const {
    constexpr double kTapsPerMicrosecond = 1500;
    constexpr double kComputedTapsPerMicrosecond = 150;
    const size_t lanes = processor().lanes;
    const double across = product_of(output_.width, across_.taps_per_position());
    const double down = down_.changes_axis()
                            ? product_of(divide_up(input_.row_floats(), lanes), down_.taps_per_position())
                            : 0;
    return product_of(rows_) * (down + across * product_of(divide_up(output_.block, lanes))) /
               kTapsPerMicrosecond +
           (across_.is_kept() ? 0 : across / kComputedTapsPerMicrosecond);
  }

  void run(const KernelCall& call, const Task& task) const {
    const size_t column = task.index % blocks_ * across_.block();
    const size_t columns = std::min(across_.block(), output_.width - column);
    const TapTable across = across_.table(column, columns, task.scratch);
    std::byte* down_scratch = task.scratch + across_.scratch_bytes();
    auto* line = reinterpret_cast<float*>(down_scratch + down_.scratch_bytes());
    const Share rows(rows_, bands_, task.index / blocks_);
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const size_t y = row % output_.height;
      const float* plane = call.input<float>(0) + row / output_.height * input_.height * input_.row_floats();
      if (down_.changes_axis()) {
        down_.table(y, 1, down_scratch)
            .apply(plane + across.lowest, y, 1, across.highest + input_.block - across.lowest,
                   line + across.lowest);
      }
      across.apply(down_.changes_axis() ? line : plane + y * input_.row_floats(), column, columns,
                   output_.block, call.output<float>() + row * output_.row_floats() + column * output_.block);
    }
  }

  Images input_;
  Images output_;
  AxisTaps down_;
  AxisTaps across_;
  size_t rows_;
  size_t blocks_;
  size_t bands_;
};

class ResizeKernel final : public target::Kernel {
 public:
  ResizeKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_ = {.name = "vector:interpolation", .prepacked_inputs = size_operands(node)};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const std::optional<ResizeAxes> axes = changed_axes(*operands.node().op().as<ops::Resize>(), operands);
    if (!axes || std::ranges::any_of(*axes, [](const auto& axis) { return axis.index < 2; }))
      return std::nullopt;
    return Interpolation(operands, *axes, threads_).phase();
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_resize(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto* resize = node.op().as<ops::Resize>();
  const ir::Type& result = node.output()->type();
  if (resize == nullptr || !resize->only_mixes() || result.element() != ElementType::Float32 ||
      result.rank() < 3 || result.rank() > 4) {
    return std::nullopt;
  }
  // Where a run gives the scales or sizes, they nearly always keep the batch and the channels too.
  const Operands operands = symbolic_operands(node);
  const auto may_keep = [&](size_t axis) {
    return keeps_axis(*resize, operands, axis) ||
           (region == Layout::Plain && node.has_free_sizes() &&
            !result.dims()[axis].differs_from(node.input(0)->dims()[axis]));
  };
  if (!may_keep(0) || !may_keep(1)) return std::nullopt;
  // Plain rows are blended one element at a time.
  return offer_through(node, region, region == Layout::Plain ? 3 * traffic_cost(result) : 0);
}

}  // namespace

const KernelDef kResize{.offer = offer_resize, .make = construct<ResizeKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
