#include <algorithm>

#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/matmul/tied_gather.h"

// Embeddings as the columns of a GEMM's prepacked weights, which a head with the same table shares.

namespace graphopt::cpu {
namespace {

std::optional<Convolution> table_of(const Node& node) {
  if (const auto* narrow = node.op().as<ops::GatherNBits>())
    return weights_of_gemm(node, true, &narrow->format);
  const auto* tied = node.op().as<ops::TiedGather>();
  return tied != nullptr ? weights_of_gemm(node, tied->transpose_b, nullptr) : std::nullopt;
}

class WeightGatherKernel final : public target::Kernel {
 public:
  WeightGatherKernel(const Node& node, Workers workers)
      : table_(*table_of(node), 1, workers.threads()),
        has_narrow_indices_(node.input(0)->type().element() == ElementType::Int32),
        threads_(workers.threads()) {
    table_.prepack(workers);
    info_ = table_.convolution().kernel_info(table_.kernel_name("look-up"));
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t depth = table_.convolution().input.channels;
    const size_t count = product(operands.input(0).dims()).value();
    const double time = dram_microseconds(count * depth * table_.panels().widest * sizeof(uint16_t), 1);
    const size_t tasks = target::tasks_for(count, time, threads_);
    return Phase{tasks, time, table_.room_floats(depth) * sizeof(float),
                 [=, this](const KernelCall& call, const Task& task) {
                   const Share share(count, tasks, task.index);
                   for (size_t i = share.begin; i < share.end; ++i)
                     copy_column(has_narrow_indices_ ? call.input<int32_t>(0)[i] : call.input<int64_t>(0)[i],
                                 task.scratch_as<float>(), {call.output<float>() + i * depth, depth});
                 }};
  }

 private:
  void copy_column(int64_t index, float* room, std::span<float> to) const {
    const std::vector<Panel>& panels = table_.panels().list;
    const size_t column =
        ops::resolve_index(index, static_cast<int64_t>(table_.convolution().output.channels));
    const auto panel = std::ranges::upper_bound(panels, column, {}, &Panel::first_filter) - 1;
    const float* from = table_.weights(panel - panels.begin(), room) + column - panel->first_filter;
    for (size_t k = 0; k < to.size(); ++k) to[k] = from[k * panel->vectors * table_.panels().lanes];
  }

  ImplicitGemm table_;
  bool has_narrow_indices_;
  int threads_;
};

std::optional<LayoutOffer> offer_weight_gather(const Node& node, Layout region,
                                               const KernelContext& /*context*/) {
  const auto table = region == Layout::Plain ? table_of(node) : std::nullopt;
  return table && suits_implicit_gemm(*table) ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kWeightGather{
    .offer = offer_weight_gather, .make = construct<WeightGatherKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
