#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/fused.h"
#include "ops/data_movement/identity.h"
#include "ops/quantization/quantized.h"
#include "passes/layout/layout.h"

namespace graphopt::passes {
namespace {

using ir::Layout;
using ir::Node;
using ir::Value;
using target::LayoutOffer;

/// Connected nodes, in the graph's order, that can all run in a layout other than the plain one.
using Region = std::vector<Node*>;

bool is_plain(const Value* value) { return value == nullptr || value->type().layout() == Layout::Plain; }

bool has_layout_sensitive_op(const ir::Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node& node) { return main_op(node.op()).traits().layout_sensitive; });
}

class RegionPlanner {
 public:
  RegionPlanner(PassRun& run, std::vector<Layout> candidates)
      : run_(run), candidates_(std::move(candidates)) {
    if (!has_layout_sensitive_op(run.graph)) return;
    for (const auto& [kind, node] : run.graph.index()) collect_offers(*node);
  }

  /// Converts the regions whose cheapest layout is one of `mine`.
  void convert(std::initializer_list<Layout> mine) {
    for (const Region& region : regions()) {
      Layout best = Layout::Plain;
      double least = cost(region, best);
      for (const Layout layout : candidates_) {
        if (const double estimate = cost(region, layout); estimate < least)
          std::tie(best, least) = std::pair(layout, estimate);
      }
      if (std::ranges::count(mine, best) > 0) assign(region, best);
    }
    if (!chosen_offers_.empty()) insert_reorders();
  }

 private:
  void collect_offers(Node& node) {
    const bool is_free =
        std::ranges::all_of(node.inputs(), is_plain) && std::ranges::all_of(node.outputs(), is_plain);
    if (!is_free) return;
    // At a region's entry it stays outside, so that the reorder moves int8 and not floats.
    if (node.op().is<ops::QuantizeLinear>() && !offers_.contains(node.input(0)->producer())) return;
    for (const Layout layout : candidates_) {
      if (auto offer = run_.backend.offer(node, layout)) offers_[&node][layout] = *std::move(offer);
    }
    if (!offers_.contains(&node)) return;
    if (auto offer = run_.backend.offer(node, Layout::Plain))
      offers_[&node][Layout::Plain] = *std::move(offer);
    members_.push_back(&node);
  }

  const LayoutOffer* offer(const Node* node, Layout layout) const {
    const auto all = offers_.find(node);
    if (all == offers_.end()) return nullptr;
    const auto found = all->second.find(layout);
    return found == all->second.end() ? nullptr : &found->second;
  }

  bool joins(const Node& reader, size_t input) const {
    const Value* value = reader.input(input);
    return value != nullptr && offers_.contains(value->producer()) &&
           std::ranges::any_of(candidates_, [&](Layout layout) {
             const LayoutOffer* wanted = offer(&reader, layout);
             return wanted != nullptr && wanted->inputs[input] == layout;
           });
  }

  std::vector<Region> regions() const {
    std::unordered_map<const Node*, const Node*> parents;
    const auto root_of = [&](const Node* node) {
      while (parents.at(node) != node) node = parents[node] = parents[parents[node]];
      return node;
    };
    for (const Node* node : members_) {
      parents[node] = node;
      for (size_t i = 0; i < node->inputs().size(); ++i) {
        if (joins(*node, i)) parents[root_of(node)] = root_of(node->input(i)->producer());
      }
    }
    std::vector<Region> regions;
    std::unordered_map<const Node*, size_t> numbers;
    for (Node* node : members_) {
      const auto [number, is_new] = numbers.emplace(root_of(node), regions.size());
      if (is_new) regions.emplace_back();
      regions[number->second].push_back(node);
    }
    return regions;
  }

  /// A node with no offer for `layout` stays plain, and its neighbours pay for the reorders.
  double cost(const Region& region, Layout layout) const {
    const std::unordered_set<const Node*> inside(region.begin(), region.end());
    const auto chosen = [&](const Node* node) {
      return inside.contains(node) ? offer(node, layout) : nullptr;
    };
    std::unordered_set<const Value*> available;  // In `layout`, as produced or as reordered already.
    double total = 0;
    for (const Node* node : region) {
      const LayoutOffer* own = chosen(node);
      if (own == nullptr) {
        if (const LayoutOffer* plain = offer(node, Layout::Plain)) total += plain->cost;
        continue;
      }
      total += own->cost;
      for (size_t i = 0; i < node->inputs().size(); ++i) {
        if (own->inputs[i] != Layout::Plain && available.insert(node->input(i)).second) {
          total += run_.backend.reorder_cost(node->input(i)->type(), layout);
        }
      }
      for (size_t i = 0; i < node->outputs().size(); ++i) {
        if (own->outputs[i] == Layout::Plain) continue;
        const Value* value = *available.insert(node->output(i)).first;
        const bool is_wanted_plain =
            value->is_output() || std::ranges::any_of(value->uses(), [&](const ir::Use& use) {
              return chosen(use.node) == nullptr || chosen(use.node)->inputs[use.input] == Layout::Plain;
            });
        if (is_wanted_plain) total += run_.backend.reorder_cost(value->type(), layout);
      }
    }
    return total;
  }

  void assign(const Region& region, Layout layout) {
    for (Node* node : region) {
      const LayoutOffer* own = offer(node, layout);
      if (own == nullptr) continue;
      for (size_t i = 0; i < node->outputs().size(); ++i) {
        node->output(i)->set_layout(own->outputs[i]);
        assigned_values_.insert(node->output(i));
      }
      node->selection = own->selection;
      chosen_offers_[node] = own;
      ++run_.rewrites;
    }
  }

  /// Converts each value at most once to each layout, just before its first reader in that layout.
  void insert_reorders() {
    std::map<std::pair<const Value*, Layout>, Value*> converted;
    const auto in_layout = [&](Value* value, Layout layout, Node* reader) {
      if (value->type().layout() == layout) return value;
      Value*& result = converted[{value, layout}];
      if (result == nullptr) {
        result = run_.graph.add_node({ir::share(ops::Reorder()), {value}}, reader).output();
        result->name = text("{}.{}", value->name, layout);
        result->set_layout(layout);
        result->set_storage(value->type().storage());
      }
      return result;
    };
    for (Node* node = run_.graph.first(); node != nullptr; node = run_.graph.after(*node)) {
      const auto wanted = chosen_offers_.find(node);
      for (size_t i = 0; i < node->inputs().size(); ++i) {
        Value* input = node->input(i);
        if (input == nullptr || (wanted == chosen_offers_.end() && !assigned_values_.contains(input)))
          continue;
        Value* fitting = in_layout(
            input, wanted == chosen_offers_.end() ? Layout::Plain : wanted->second->inputs[i], node);
        if (fitting == input) continue;
        run_.graph.set_input(*node, i, fitting);
        if (input->constant()) node->selection.reset();  // It was selected for a constant input.
      }
    }
    for (size_t i = 0; i < run_.graph.outputs().size(); ++i) {
      run_.graph.set_output(i, in_layout(run_.graph.outputs()[i].value, Layout::Plain, nullptr));
    }
  }

  PassRun& run_;
  std::vector<Layout> candidates_;
  std::vector<Node*> members_;
  std::unordered_map<const Node*, std::map<Layout, LayoutOffer>> offers_;
  std::unordered_map<const Node*, const LayoutOffer*> chosen_offers_;
  std::unordered_set<const Value*> assigned_values_;
};

}  // namespace

void choose_blocked_regions(PassRun& run) {
  std::vector candidates{Layout::Blocked8, Layout::Blocked16};
  if (run.options.passes.contains("NhwcTransformer")) candidates.push_back(Layout::ChannelsLast);
  RegionPlanner(run, std::move(candidates)).convert({Layout::Blocked8, Layout::Blocked16});
}

// This runs second, on the regions that are still plain.
void choose_channels_last_regions(PassRun& run) {
  RegionPlanner(run, {Layout::ChannelsLast}).convert({Layout::ChannelsLast});
}

}  // namespace graphopt::passes
