#include "cpu/backend.h"

#include <algorithm>

#include "cpu/family.h"
#include "cpu/layouts.h"
#include "ops/identity.h"
#include "reference/backend.h"

namespace graphopt::cpu {
namespace {

bool has_empty_data(const Node& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const bool is_data = node.input(i) != nullptr && node.op().signature().input(i).is_data;
    if (is_data && node.input(i)->type().byte_size() == 0) return true;
  }
  return std::ranges::any_of(node.outputs(),
                             [](const ir::Value* output) { return output->type().byte_size() == 0; });
}

/// The cheapest offer for a region of this layout, and the family that makes it.
struct Choice {
  const KernelFamily* family = nullptr;
  std::optional<LayoutOffer> offer;
};

Choice choose(const Node& node, Layout region) {
  Choice best;
  if (node.op().traits().view || has_empty_data(node)) return best;
  if (block_size(region) > 1 && region != native_blocked_layout()) return best;
  for (const KernelFamily* family : {&kDirectConvolution, &kWinograd2x2, &kWinograd4x4, &kMatrixProduct,
                                     &kElementwise, &kPooling, &kSum, &kSoftmax, &kConcat, &kRearrangement}) {
    auto offer = family->offer(node, region);
    if (offer && (!best.offer || offer->cost < best.offer->cost)) best = {family, std::move(offer)};
  }
  return best;
}

/// The layout of the region that the node has been put in.
Layout region_of(const Node& node) {
  const Layout result = node.output()->type().layout();
  return result != Layout::Plain ? result : node.input(0)->type().layout();
}

class CpuBackend final : public target::Backend {
 public:
  explicit CpuBackend(int threads) : workers_(threads) {}

  bool runs_fused(const Node& node) const override { return offer(node, Layout::Plain).has_value(); }

  std::optional<LayoutOffer> offer(const Node& node, Layout region) const override {
    return choose(node, region).offer;
  }

  double reorder_cost(const ir::Type& type, Layout layout) const override {
    return is_plain_in_memory(type, layout) ? 0 : 1 + 2 * traffic_cost(type);
  }

  KernelPtr lower(const Node& node) const override {
    if (node.op().is<ops::Reorder>()) return lower_reorder(node, workers_);
    const KernelFamily* family = choose(node, region_of(node)).family;
    return family != nullptr ? family->lower(node, workers_) : reference::lower(node);
  }

  // Trained weights make denormals, which some processors handle a hundred times more slowly.
  FloatMode float_mode() const override { return FloatMode::flushing_denormals(); }

 private:
  Workers workers_;
};

}  // namespace

std::unique_ptr<target::Backend> make_backend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace graphopt::cpu
