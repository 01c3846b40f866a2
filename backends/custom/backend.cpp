#include "custom/backend.h"

#include <algorithm>

#include "base/fail.h"
#include "custom/decomposed_kernel.h"
#include "ir/composite.h"
#include "ir/decompose.h"
#include "target/self_sizing_kernel.h"

namespace graphopt::custom {
namespace {

bool is_plain(const ir::Node& node) {
  const auto is_plain = [](const ir::Value* value) {
    return value == nullptr || value->type().layout() == ir::Layout::Plain;
  };
  return std::ranges::all_of(node.inputs(), is_plain) && std::ranges::all_of(node.outputs(), is_plain);
}

/// Borrows both backends, so that it can also be laid over those that the host makes while it tunes.
class Overlay : public target::Backend {
 public:
  Overlay(const target::Backend& host, const Plugin& plugin) : host_(host), plugin_(plugin) {}

  int threads() const override { return host_.threads(); }

  bool supports_fused(const ir::Node& node) const override {
    return !is_wanted(node) && host_.supports_fused(node);
  }

  std::optional<target::LayoutOffer> offer(const ir::Node& node, ir::Layout region) const override {
    return is_wanted(node) ? std::nullopt : host_.offer(node, region);
  }

  double reorder_cost(const ir::Type& type, ir::Layout layout) const override {
    return host_.reorder_cost(type, layout);
  }

  // The host keeps a node that has another layout, even if the plug-in has begun to claim it since.
  target::KernelPtr lower(const ir::Node& node) const override {
    if (!is_plain(node) || !claims_any_part(node)) return host_.lower(node);
    return has_parts(node.op()) ? lower_decomposed(node, *this) : plugin_.lower(node);
  }

  double measure_peak(target::Arithmetic arithmetic) const override { return host_.measure_peak(arithmetic); }
  const target::TimingStore* timings() const override { return host_.timings(); }

  TuningReport tune(target::Specializer specialize) const override {
    return host_.tune([&](const target::Backend& candidate) {
      return without_claimed_nodes(specialize(Overlay(candidate, plugin_)));
    });
  }

 private:
  bool claims_any_part(const ir::Node& node) const {
    if (node.op().traits().view || target::is_self_sizing(node)) return false;
    if (!has_parts(node.op())) return plugin_.claims(node);
    const ir::Graph parts = ir::decompose(node);
    return std::ranges::any_of(parts.nodes(), [&](const ir::Node& part) { return plugin_.claims(part); });
  }

  /// For the passes, which unlike kernel selection do not name the node in an error.
  bool is_wanted(const ir::Node& node) const {
    return guarded([&] { return describe(node); }, [&] { return claims_any_part(node); });
  }

  /// The host need not time what it will not run.
  ir::Graph without_claimed_nodes(ir::Graph graph) const {
    for (ir::Node *node = graph.first(), *next = nullptr; node != nullptr; node = next) {
      next = graph.after(*node);
      if (!is_plain(*node) || !is_wanted(*node)) continue;
      for (ir::Value* output : node->outputs())
        graph.replace_uses(output, graph.add_input({}, output->type()));
      graph.erase(*node);
    }
    return graph;
  }

  const target::Backend& host_;
  const Plugin& plugin_;
};

struct Backends {
  std::unique_ptr<target::Backend> host;
  Plugin plugin;
};

/// Backends is a base class so that it is constructed before Overlay, which borrows it.
class OwningOverlay final : private Backends, public Overlay {
 public:
  explicit OwningOverlay(Backends backends) : Backends(std::move(backends)), Overlay(*host, plugin) {}
};

}  // namespace

std::unique_ptr<target::Backend> make_backend(std::unique_ptr<target::Backend> host, Plugin plugin) {
  return std::make_unique<OwningOverlay>(Backends{std::move(host), std::move(plugin)});
}

}  // namespace graphopt::custom
