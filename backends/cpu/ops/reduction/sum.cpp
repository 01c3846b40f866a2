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

class SumKernel final : public target::Kernel {
 public:
  SumKernel(const Node& node, Workers workers)
      : is_mean_(static_cast<const ops::Reduction&>(node.op()).kind() == ops::Reduction::Kind::Mean),
        threads_(workers.threads()) {
    info_.name = "vector:sum";
    const ir::Type& type = node.input(0)->type();
    const auto [first, last] = *summed_axes(node);
    first_axis_ = physical_axis(first, type.rank(), type.layout());
    last_axis_ = physical_axis(last, type.rank(), type.layout());
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kFmaCyclesPerVector = 2;
    const ops::AxisSplit all = split_around(physical_extents(operands.input(0)), first_axis_, last_axis_);
    const float divisor = is_mean_ ? static_cast<float>(all.length) : 1;
    return split_rows(all, row_microseconds(all, kFmaCyclesPerVector), threads_,
                      [=](const KernelCall& call, size_t offset, size_t row, RowSpan rows) {
                        sum_rows(call.input<float>(0) + offset, rows, divisor, call.output<float>() + row);
                      });
  }

 private:
  bool is_mean_;
  int threads_;
  size_t first_axis_;
  size_t last_axis_;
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

const KernelDef kSum{.offer = offer_sum, .make = construct<SumKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
