#include "cpu/backend.h"

#include "cpu/chooser.h"
#include "cpu/layouts.h"
#include "cpu/vector/peak.h"
#include "ops/identity.h"
#include "reference/backend.h"

namespace graphopt::cpu {
namespace {

/// The layout of the region that the node has been put in.
Layout region_of(const Node& node) {
  const Layout result = node.output()->type().layout();
  return result != Layout::Plain ? result : node.input(0)->type().layout();
}

class CpuBackend final : public target::Backend {
 public:
  explicit CpuBackend(const SessionOptions& options) : chooser_(options), workers_(options.threads) {}

  bool runs_fused(const Node& node) const override { return offer(node, region_of(node)).has_value(); }

  std::optional<LayoutOffer> offer(const Node& node, Layout region) const override {
    return chooser_.offer(node, region);
  }

  double reorder_cost(const ir::Type& type, Layout layout) const override {
    return is_plain_in_memory(type, layout) ? 0 : 1 + 2 * traffic_cost(type);
  }

  KernelPtr lower(const Node& node) const override {
    if (node.op().is<ops::Reorder>()) return lower_reorder(node, workers_);
    KernelPtr kernel = chooser_.lower(node, region_of(node));
    return kernel ? std::move(kernel) : reference::lower(node);
  }

  // Trained weights make denormals, which some processors handle a hundred times more slowly.
  FloatMode float_mode() const override { return FloatMode::flushing_denormals(); }

  double measure_peak() const override { return cpu::measure_peak(workers_); }

 private:
  KernelChooser chooser_;
  Workers workers_;
};

}  // namespace

std::unique_ptr<target::Backend> make_backend(const SessionOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace graphopt::cpu
