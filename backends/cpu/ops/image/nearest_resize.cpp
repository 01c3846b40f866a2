#include <algorithm>

#include "cpu/ops/common/separable.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/image/resize_axes.h"
#include "cpu/select/layouts.h"
#include "cpu/select/processor.h"

// Nearest Resize along the last axis of a plain tensor, where a strided copy would move one element at a
// time.

namespace graphopt::cpu {
namespace {

constexpr int64_t kMostListedPositions = 1 << 16;

class PickFilter final : public AxisFilter {
 public:
  PickFilter(const ops::Resize& op, const ops::Resize::Axis& axis)
      : input_(axis.input), sources_(axis.output) {
    for (int64_t position = 0; position < axis.output; ++position) {
      sources_[position] = static_cast<int32_t>(op.nearest(position, axis));
      if (position > 0)
        longest_step_ = std::max<size_t>(longest_step_, sources_[position] - sources_[position - 1]);
    }
  }

  Share reads(Share positions) const override {
    return {static_cast<size_t>(sources_[positions.begin]),
            static_cast<size_t>(sources_[positions.end - 1]) + 1};
  }
  size_t most_reads(size_t positions) const override {
    return std::min((positions - 1) * longest_step_ + 1, input_);
  }
  double taps() const override { return 1; }
  bool fills_vectors(size_t inner) const override {
    return inner == 1 && sources_.size() >= processor().lanes;
  }
  void apply(const filters::Lines& lines, std::byte* /*scratch*/) const override {
    filters::pick(lines, sources_.data());
  }

 private:
  size_t input_;
  std::vector<int32_t> sources_;
  size_t longest_step_ = 0;
};

class NearestPicking final : public SeparableOp {
 public:
  NearestPicking(const Operands& operands, const ResizeAxes& axes) : SeparableOp(operands, false) {
    for (const ops::Resize::Axis& axis : axes)
      add(axis.index, std::make_shared<PickFilter>(*operands.node().op().as<ops::Resize>(), axis));
  }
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
    return separable_phase(std::make_unique<NearestPicking>(operands, *axes), threads_);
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
