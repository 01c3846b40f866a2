#include "ops/pooling/pooling.h"

#include <algorithm>

#include "cpu/ops/common/channelwise_tasks.h"
#include "cpu/ops/common/window.h"
#include "cpu/select/layouts.h"
#include "tensor/sizes.h"

// MaxPool and AveragePool, with a vector of channels at each pixel.

namespace graphopt::cpu {
namespace {

/// For each window along an axis, the number of its taps from `begin` to `end`.
std::vector<float> taps_within(const ops::WindowAxis& axis, int64_t begin, int64_t end) {
  std::vector<float> counts;
  for (int64_t start = -axis.pad_before; std::ssize(counts) < axis.output; start += axis.stride) {
    counts.push_back(static_cast<float>(taps_before(axis, start, end) - taps_before(axis, start, begin)));
  }
  return counts;
}

std::optional<Sliding> pooling_window_of(const Node& node, Layout region) {
  if (!node.op().is<ops::MaxPool, ops::AveragePool>() || node.outputs().size() > 1 ||
      !suits_vectors(region) || node.output()->type().element() != ElementType::Float32)
    return std::nullopt;
  const ops::WindowGeometry geometry = pooling_geometry(node);
  const auto sliding = sliding_of(node.input(0)->type(), node.output()->type(), geometry, region);
  return sliding && std::ranges::none_of(geometry, misses_input) ? sliding : std::nullopt;
}

class PoolingKernel final : public target::OpaqueKernel {
 public:
  PoolingKernel(const Node& node, Workers workers)
      : tasks_(*pooling_window_of(node, node.output()->type().layout()), workers) {
    info_.name = "vector:pooling";
    const auto* average = node.op().as<ops::AveragePool>();
    if (average == nullptr) return;
    const auto counts_of = [&](const ops::WindowAxis& axis) {
      std::vector<float> counts = average->count_include_pad
                                      ? taps_within(axis, -axis.pad_before, axis.input + axis.pad_after)
                                      : taps_within(axis, 0, axis.input);
      counts.resize(round_up(counts.size(), channelwise::kTileWidth), 1);
      return counts;
    };
    const ops::WindowGeometry geometry = pooling_geometry(node);
    row_counts_ = geometry.size() == 2 ? counts_of(geometry.front()) : std::vector<float>{1};
    column_counts_ = counts_of(geometry.back());
  }

  void run(const KernelCall& call) const override {
    tasks_.run({.reduce = row_counts_.empty() ? channelwise::Reduce::Max : channelwise::Reduce::Mean,
                .input = call.input<float>(0),
                .epilogue = {call.output<float>()},
                .row_counts = row_counts_.data(),
                .column_counts = column_counts_.data()});
  }

 private:
  ChannelwiseTasks tasks_;
  std::vector<float> row_counts_;
  std::vector<float> column_counts_;
};

std::optional<LayoutOffer> offer_pooling(const Node& node, Layout region, const KernelContext& /*context*/) {
  return pooling_window_of(node, region) ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kPooling{.offer = offer_pooling, .make = construct<PoolingKernel>};

}  // namespace graphopt::cpu
