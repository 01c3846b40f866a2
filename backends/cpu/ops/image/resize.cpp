#include <algorithm>

#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/image/resize_axes.h"
#include "cpu/ops/image/tap_filter.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"

// Every Resize that does more than pick elements, as a filter along each axis that changes.

namespace graphopt::cpu {
namespace {

bool crops(const ops::Resize& op) { return op.coordinates == ops::Resize::Coordinates::Crop; }

bool crops_in_runs(const Node& node) {
  return crops(*node.op().as<ops::Resize>()) && !is_fixed(node.input(kRegionInput));
}

template <class T>
class Interpolation final : public SeparableOp {
 public:
  Interpolation(const Operands& operands, const ResizeAxes& axes)
      : SeparableOp(operands, std::is_same_v<T, double>),
        op_(*operands.node().op().as<ops::Resize>()),
        crops_in_runs_(crops_in_runs(operands.node())) {
    for (const ops::Resize::Axis& axis : axes) {
      // No region changes a lone element.
      const bool stays = axis.input == 1 && axis.output == 1 && !op_.exclude_outside;
      filters_.push_back(stays ? nullptr : std::make_shared<TapFilter<T>>(op_, axis, crops_in_runs_));
      if (!stays)
        add(physical_axis(axis.index, operands.input(0).rank(), operands.input(0).layout()), filters_.back());
    }
  }

  void begin(const KernelCall& call) override {
    for (size_t i = 0; crops_in_runs_ && i < filters_.size(); ++i) {
      const float start = call.input<float>(kRegionInput)[i];
      const float end = call.input<float>(kRegionInput)[filters_.size() + i];
      filters_[i] ? filters_[i]->crop(start, end) : ops::Resize::Axis().crop(start, end);
    }
  }

  void store(const KernelCall& call, const Results& results) const override {
    for (size_t i = 0; crops(op_) && i < axes().size(); ++i)
      extrapolate(results, axes()[i].index, static_cast<const TapFilter<T>&>(*axes()[i].filter).inside());
    SeparableOp::store(call, results);
  }

 private:
  void extrapolate(const Results& results, size_t axis, Share inside) const {
    const Share held = axis == results.band_axis ? results.band : Share(0, output()[axis]);
    const size_t inner = ops::size_of(std::span(output()).subspan(axis + 1));
    const auto offset = [&](size_t position) {
      return (std::clamp(position, held.begin, held.end) - held.begin) * inner;
    };
    const size_t begin = offset(inside.begin);
    const size_t end = offset(inside.end);
    const size_t length = held.size() * inner;
    for (size_t first = 0; end - begin < length && first < results.count; first += length) {
      T* row = reinterpret_cast<T*>(results.data) + first;
      std::fill(row, row + begin, op_.extrapolation_value);
      std::fill(row + end, row + length, op_.extrapolation_value);
    }
  }

  const ops::Resize& op_;
  bool crops_in_runs_;
  std::vector<std::shared_ptr<TapFilter<T>>>
      filters_;  // For each of the given axes. Null for one that stays.
};

class ResizeKernel final : public target::Kernel {
 public:
  ResizeKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_ = {.name = "vector:interpolation", .prepacked_inputs = size_operands(node)};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const Node& node = operands.node();
    const auto axes =
        (crops_in_runs(node) ? scaled_axes : changed_axes)(*node.op().as<ops::Resize>(), operands);
    if (!axes || operands.output().is_empty()) return std::nullopt;
    // As floats the weights do not add up to one, and would move the ties at which integers round.
    if (node.exactness == ir::Exactness::Full || operands.input(0).element() != ElementType::Float32)
      return separable_phase(std::make_unique<Interpolation<double>>(operands, *axes), threads_);
    return separable_phase(std::make_unique<Interpolation<float>>(operands, *axes), threads_);
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_resize(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto* resize = node.op().as<ops::Resize>();
  const ir::Type& result = node.output()->type();
  const ElementType element = result.element();
  if (resize == nullptr || resize->only_picks() || result.rank() == 0 ||
      (element != ElementType::Float32 && element != ElementType::Float64 && element != ElementType::UInt8 &&
       element != ElementType::Int8) ||
      (crops_in_runs(node) && node.input(kRegionInput)->type().element() != ElementType::Float32))
    return std::nullopt;
  // Plain rows are transposed for the last axis.
  if (region == Layout::Plain) return offer_through(node, region, traffic_cost(result));
  // An output must become plain, which is cheaper before it is enlarged.
  if (node.output()->is_output() && traffic_cost(result) > 2 * traffic_cost(node.input(0)->type()))
    return std::nullopt;
  const Operands operands = symbolic_operands(node);
  const bool fits = (element == ElementType::Float32 || fills_layout(result, region)) && result.rank() >= 3 &&
                    result.rank() <= 5 && !crops(*resize) && keeps_axis(*resize, operands, 0) &&
                    keeps_axis(*resize, operands, 1);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kResize{.offer = offer_resize, .make = construct<ResizeKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
