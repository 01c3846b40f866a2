#include <algorithm>
#include <unordered_map>

#include "passes/place/place.h"

namespace graphopt::passes {
namespace {

// A round has four slots: the host computes, uploads, the device computes, downloads.
constexpr size_t kSlotsPerRound = 4;

size_t slot_in_round(const ir::Node& node) {
  if (node.op().traits().crosses_devices) return node.is_on_device() ? 1 : 3;
  return node.is_on_device() ? 2 : 0;
}

}  // namespace

void group_by_device(PassRun& run) {
  if (run.backend.placement() == nullptr) return;
  std::unordered_map<const ir::Node*, size_t> slots{{nullptr, 0}};
  std::vector<ir::Node*> nodes;
  for (ir::Node* node = run.graph.first(); node != nullptr; node = run.graph.after(*node)) {
    size_t slot = 0;
    for (const ir::Value* input : node->inputs()) {
      if (input != nullptr) slot = std::max(slot, slots.at(input->producer()));
    }
    while (slot % kSlotsPerRound != slot_in_round(*node)) ++slot;
    slots[node] = slot;
    nodes.push_back(node);
  }
  const auto slot_of = [&](const ir::Node* node) { return slots.at(node); };
  if (std::ranges::is_sorted(nodes, {}, slot_of)) return;
  std::ranges::stable_sort(nodes, {}, slot_of);
  for (ir::Node* node : nodes) run.graph.move_to_end(*node);
  run.rewrites = 1;
}

}  // namespace graphopt::passes
