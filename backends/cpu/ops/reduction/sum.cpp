#include "cpu/ops/reduction/reduced_axes.h"
#include "cpu/ops/reduction/row_groups.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/reduction/reductions.h"

// Sums and means over neighbouring axes.

namespace graphopt::cpu {
namespace {

std::optional<std::pair<size_t, size_t>> summed_axes(const Node& node) {
  using Kind = ops::Reduction::Kind;
  const auto* reduction = dynamic_cast<const ops::Reduction*>(&node.op());
  const bool sums =
      reduction != nullptr && (reduction->kind() == Kind::Sum || reduction->kind() == Kind::Mean);
  return sums ? reduced_span(node, *reduction) : std::nullopt;
}

class SumKernel final : public target::OpaqueKernel {
 public:
  SumKernel(const Node& node, Workers workers) : workers_(workers) {
    info_.name = "vector:sum";
    const ir::Type& type = node.input(0)->type();
    const Shape shape = type.physical_shape();
    const auto [first, last] = *summed_axes(node);
    split_.outer = ops::split_at(shape, physical_axis(first, type.rank(), type.layout())).outer;
    split_.inner = ops::split_at(shape, physical_axis(last, type.rank(), type.layout())).inner;
    split_.length = ops::size_of(shape) / split_.outer / split_.inner;
    const bool is_mean = static_cast<const ops::Reduction&>(node.op()).kind() == ops::Reduction::Kind::Mean;
    divisor_ = is_mean ? static_cast<float>(split_.length) : 1;
  }

  void run(const KernelCall& call) const override {
    for_each_row_group(split_, workers_, [&](size_t offset, size_t row, RowSpan rows) {
      sum_rows(call.input<float>(0) + offset, rows, divisor_, call.output<float>() + row);
    });
  }

 private:
  Workers workers_;
  ops::AxisSplit split_{};
  float divisor_;
};

/// Within a region it takes whole images, which leaves [N,C] in the plain order whatever the layout.
std::optional<LayoutOffer> offer_sum(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto axes = summed_axes(node);
  if (!axes) return std::nullopt;
  const ir::Type& input = node.input(0)->type();
  const bool sums_images = axes->first == 2 && axes->second == input.rank() - 1;
  if (region != Layout::Plain && !(sums_images && fills_layout(input, region))) return std::nullopt;
  LayoutOffer offer = offer_through(node, region);
  if (node.output()->type().rank() != input.rank()) offer.outputs[0] = Layout::Plain;
  return offer;
}

}  // namespace

const KernelDef kSum{.offer = offer_sum, .make = construct<SumKernel>};

}  // namespace graphopt::cpu
