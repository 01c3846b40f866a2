#include "runtime/stages.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/clone.h"
#include "ir/dynamic_op.h"

namespace graphopt::runtime {
namespace {

using ir::Node;
using ir::Value;

/// Whether its size follows from its shape.
bool fits_a_plan(const Value* value) {
  return value == nullptr || (value->type().is_tensor() && value->type().element() != ElementType::String);
}

bool fits_a_segment(const Node& node) {
  return dynamic_cast<const ir::DynamicOp*>(&node.op()) == nullptr &&
         std::ranges::all_of(node.inputs(), fits_a_plan) && std::ranges::all_of(node.outputs(), fits_a_plan);
}

/// Segments have the even levels, and the single nodes between them the odd ones.
class Levels {
 public:
  explicit Levels(const ir::Graph& graph) {
    for (const Node& node : graph.nodes()) add(node);
  }

  size_t of(const Node* node) const { return places_.at(node).level; }

 private:
  struct Place {
    size_t level = 0;
    bool follows_from_shapes = false;
  };

  void add(const Node& node) {
    const bool is_planned = fits_a_segment(node);
    Place place{.follows_from_shapes = is_planned && !node.op().traits().is_impure};
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) == nullptr || node.input(i)->constant()) continue;
      const Place& source = places_.at(node.input(i)->producer());
      const bool must_wait =
          is_planned && node.op().signature().input(i).decides_shape && !source.follows_from_shapes;
      place.level = std::max(place.level, source.level + (must_wait ? 1 : 0));
      place.follows_from_shapes &= source.follows_from_shapes || node.op().traits().reads_shape_only;
    }
    if ((place.level % 2 == 0) != is_planned) ++place.level;
    places_.emplace(&node, place);
  }

  std::unordered_map<const Node*, Place> places_{{nullptr, {}}};
};

/// The values whose elements some shape among the nodes depends on.
std::unordered_set<const Value*> deciding_values(std::span<const Node* const> nodes) {
  std::unordered_set<const Value*> deciding;
  for (const Node* node : std::views::reverse(nodes)) {
    const bool all_matter =
        !node->op().traits().reads_shape_only &&
        std::ranges::any_of(node->outputs(), [&](const Value* output) { return deciding.contains(output); });
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (all_matter || node->op().signature().input(i).decides_shape) deciding.insert(node->input(i));
    }
  }
  return deciding;
}

void find_edges(Stage& segment) {
  const std::unordered_set<const Node*> inside(segment.nodes.begin(), segment.nodes.end());
  const std::unordered_set<const Value*> deciding = deciding_values(segment.nodes);
  std::unordered_set<const Value*> seen{nullptr};
  for (const Node* node : segment.nodes) {
    for (const Value* input : node->inputs()) {
      if (!seen.insert(input).second || input->constant() || inside.contains(input->producer())) continue;
      segment.inputs.push_back(input);
      segment.is_bound.push_back(deciding.contains(input));
    }
    for (const Value* output : node->outputs()) {
      const auto is_outside = [&](const ir::Use& use) { return !inside.contains(use.node); };
      if (output->is_output() || std::ranges::any_of(output->uses(), is_outside))
        segment.outputs.push_back(output);
    }
  }
}

}  // namespace

std::vector<Stage> cut_into_stages(const ir::Graph& graph) {
  const Levels levels(graph);
  std::map<size_t, std::vector<const Node*>> by_level;
  for (const Node& node : graph.nodes()) by_level[levels.of(&node)].push_back(&node);
  std::vector<Stage> stages;
  for (auto& [level, nodes] : by_level) {
    if (level % 2 == 0) {
      find_edges(stages.emplace_back(Stage{std::move(nodes), true}));
    } else {
      for (const Node* node : nodes) stages.push_back({{node}});
    }
  }
  return stages;
}

bool is_one_segment(const ir::Graph& graph) {
  const Levels levels(graph);
  return std::ranges::all_of(graph.inputs(), fits_a_plan) &&
         std::ranges::all_of(graph.outputs(), fits_a_plan, &ir::Output::value) &&
         std::ranges::all_of(graph.nodes(), [&](const Node& node) { return levels.of(&node) == 0; });
}

ir::Graph graph_of(const Stage& segment) {
  ir::Graph graph;
  ir::Copier copier(graph);
  for (const Value* input : segment.inputs) copier.map(input, graph.add_input(input->name, input->type()));
  for (const Node* node : segment.nodes) copier.copy(*node);
  for (const Value* output : segment.outputs) graph.add_output(output->name, copier.copy_of(output));
  return graph;
}

}  // namespace graphopt::runtime
