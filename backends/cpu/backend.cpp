#include "cpu/backend.h"

#include <algorithm>

#include "cpu/family.h"
#include "cpu/layouts.h"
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

const KernelFamily* family_of(const Node& node) {
  if (node.op().traits().view || has_empty_data(node)) return nullptr;
  for (const KernelFamily* family : {&kConvolution, &kMatrixProduct, &kElementwise, &kPooling, &kSum,
                                     &kSoftmax, &kConcat, &kRearrangement, &kReorder}) {
    if (family->offer(node, Layout::Plain)) return family;
  }
  return nullptr;
}

class CpuBackend final : public target::Backend {
 public:
  explicit CpuBackend(int threads) : workers_(threads) {}

  bool runs_fused(const Node& node) const override { return family_of(node) != nullptr; }

  std::optional<LayoutOffer> offer(const Node& node, Layout region) const override {
    if (block_size(region) > 1 && region != native_blocked_layout()) return std::nullopt;
    const KernelFamily* family = family_of(node);
    return family != nullptr ? family->offer(node, region) : std::nullopt;
  }

  double reorder_cost(const ir::Type& type, Layout layout) const override {
    return is_plain_in_memory(type, layout) ? 0 : 1 + 2 * traffic_cost(type);
  }

  KernelPtr lower(const Node& node) const override {
    const KernelFamily* family = family_of(node);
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
