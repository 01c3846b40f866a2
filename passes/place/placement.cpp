#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ops/data_movement/identity.h"
#include "passes/place/place.h"
#include "target/placement.h"
#include "tensor/sizes.h"

namespace graphopt::passes {
namespace {

using ir::Node;
using ir::Storage;
using ir::Value;

std::string name_of(const Node& node) {
  if (node.origins.empty()) return std::string(node.op().name());
  return text("{} ({})", quote(node.origins.front().name), node.op().name());
}

bool is_view(const Node* node) { return node != nullptr && node->op().traits().view; }

class Placer {
 public:
  Placer(PassRun& run, bool shares_copies)
      : run_(run), graph_(run.graph), device_(*run.backend.placement()), shares_copies_(shares_copies) {}

  void place() {
    std::vector<Node*> nodes;
    for (Node* node = graph_.first(); node != nullptr; node = graph_.after(*node)) nodes.push_back(node);
    for (Node* node : nodes) place(*node);
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const auto& [name, value] = graph_.outputs()[i];
      graph_.set_output(i, fetch(value, Storage::Host, nullptr, text("{} is an output", quote(name))));
    }
    // A view whose readers all use its repetition on the other side.
    for (Node* node : std::views::reverse(nodes)) {
      if (repeated_views_.contains(node) && node->is_dead()) graph_.erase(*node);
    }
  }

 private:
  bool is_shape_arithmetic(const Node& node) const {
    constexpr size_t kMostElements = 64;
    const auto is_small = [](const Value* output) {
      return element_count(output->type().shape()) <= kMostElements;
    };
    const auto follows_from_shapes = [&](const Value* input) {
      return input == nullptr || input->constant() || shape_arithmetic_.contains(input->producer());
    };
    return node.op().traits().reads_shape_only || (std::ranges::all_of(node.outputs(), is_small) &&
                                                   std::ranges::all_of(node.inputs(), follows_from_shapes));
  }

  /// Empty if the node goes to the device.
  std::string reason_for_host(const Node& node) {
    if (is_shape_arithmetic(node)) {
      shape_arithmetic_.insert(&node);
      return "it is arithmetic on shapes and constants";
    }
    if (is_view(&node)) return node.input(0)->type().is_on_device() ? "" : "it is a view of host memory";
    const auto is_empty = [](const Value* output) { return output->type().byte_size() == 0; };
    return std::ranges::all_of(node.outputs(), is_empty) ? "its result is empty" : device_.refusal(node);
  }

  void place(Node& node) {
    node.reason = reason_for_host(node);
    const Storage side = node.reason.empty() ? Storage::Device : Storage::Host;
    for (Value* output : node.outputs()) output->set_storage(side);
    if (node.op().traits().reads_shape_only) return;
    const std::string why = text("{} reads it on the {}", name_of(node), side);
    for (size_t i = 0; i < node.inputs().size(); ++i)
      graph_.set_input(node, i, fetch(node.input(i), side, &node, why));
    if (shares_copies_) return;
    copies_.clear();
    if (side == Storage::Host) return;
    Node* next = graph_.after(node);
    for (Value* output : node.outputs()) {
      if (output->is_dead()) continue;
      Node& back = add_copy(output, Storage::Host, next, "MemcpyTransformer is off");
      graph_.replace_uses(output, back.output());
      graph_.set_input(back, 0, output);
    }
  }

  /// `value` on `side`, for a reader that stands at `next`.
  Value* fetch(Value* value, Storage side, Node* next, const std::string& why) {
    if (value == nullptr || value->constant() || value->type().storage() == side) return value;
    // The device has accepted its reader because these elements are known, which a copy would hide.
    if (side == Storage::Device && value->fact().is_known()) {
      Value* known = graph_.add_constant(value->fact().known_tensor());
      known->generic = value->generic;
      return known;
    }
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    Node& copy = can_repeat_view(value->producer()) ? repeat_view(*value->producer(), side, next, why)
                                                    : add_copy(value, side, next, why);
    return copies_[value] = copy.output();
  }

  /// A view is taken again on the other side, so that one copy serves a tensor and all views of it.
  bool can_repeat_view(const Node* node) const {
    return shares_copies_ && is_view(node) && !node->input(0)->constant() && device_.refusal(*node).empty();
  }

  Node& repeat_view(const Node& view, Storage side, Node* next, const std::string& why) {
    ir::NodeSpec spec{view.shared_op(), {}, 1, view.origins};
    for (Value* input : view.inputs()) spec.inputs.push_back(fetch(input, side, next, why));
    Node& repeated = graph_.add_node(std::move(spec), next);
    repeated.output()->name = view.output()->name;
    repeated.output()->set_storage(side);
    if (side == Storage::Host) repeated.reason = "it is a view of host memory";
    repeated_views_.insert(&view);
    return repeated;
  }

  Node& add_copy(Value* value, Storage side, Node* next, std::string why) {
    Node& copy = graph_.add_node({ir::share(ops::Memcpy()), {value}}, next);
    copy.output()->name = text("{}.{}", value->name, side);
    copy.output()->set_storage(side);
    copy.reason = std::move(why);
    ++run_.rewrites;
    return copy;
  }

  PassRun& run_;
  ir::Graph& graph_;
  const target::Placement& device_;
  bool shares_copies_;
  std::unordered_map<const Value*, Value*> copies_;
  std::unordered_set<const Node*> shape_arithmetic_;
  std::unordered_set<const Node*> repeated_views_;
};

}  // namespace

void place_sharing_copies(PassRun& run) {
  if (run.backend.placement() != nullptr) Placer(run, true).place();
}

void place_copying_each_step(PassRun& run) {
  if (run.backend.placement() != nullptr) Placer(run, false).place();
}

void choose_storage(PassRun& run) {
  if (run.backend.placement() == nullptr) return;
  const ir::ValueMap<Storage> storages = run.backend.placement()->storages(run.graph);
  for (const Node& node : run.graph.nodes()) {
    if (!node.is_on_device()) continue;
    for (Value* output : node.outputs()) {
      const Storage storage = storages.at(output);
      if (storage != output->type().storage()) ++run.rewrites;
      output->set_storage(storage);
    }
  }
}

}  // namespace graphopt::passes
