#include "compile/partitioner.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/clone.h"
#include "ir/dynamic_op.h"

namespace graphopt::compiler {
namespace {

using ir::Node;
using ir::Value;

/// Whether its size follows from its shape.
bool has_plannable_type(const Value* value) {
  return value == nullptr || (value->type().is_tensor() && value->type().element() != ElementType::String);
}

bool fits_a_plan(const Node& node) {
  return dynamic_cast<const ir::DynamicOp*>(&node.op()) == nullptr &&
         std::ranges::all_of(node.inputs(), has_plannable_type) &&
         std::ranges::all_of(node.outputs(), has_plannable_type);
}

/// Whether inference follows its elements from those of one small integer operand, as in `i + 1`.
bool is_index_arithmetic(const Node& node) {
  const ir::Traits& traits = node.op().traits();
  if (!(traits.elementwise || traits.view) ||
      std::ranges::count_if(node.inputs(), std::not_fn(ir::is_fixed)) != 1)
    return false;
  const size_t index = std::ranges::find_if_not(node.inputs(), ir::is_fixed) - node.inputs().begin();
  ir::Fact operand = node.input(index)->fact();
  if (!ir::can_have_contents(operand.type)) return false;
  operand.contents = ir::Dims(product(operand.type.dims()).value(), ir::Dim::symbol("i"));
  std::vector<const ir::Fact*> inputs = node.input_facts();
  inputs[index] = &operand;
  return infer(node.op(), inputs, 1).front().contents.has_value();
}

/// Subgraphs have the even levels, and the dynamic nodes between them the odd ones.
class Levels {
 public:
  explicit Levels(const ir::Graph& graph) {
    for (const Node& node : graph.nodes()) add(node);
    for (const Node& node : std::views::reverse(graph.nodes())) sink(node);
  }

  size_t of(const Node* node) const { return levels_.at(node).level; }

 private:
  struct NodeLevel {
    size_t level = 0;
    bool follows_from_shapes = false;
  };

  void add(const Node& node) {
    const bool is_planned = fits_a_plan(node);
    NodeLevel own{.follows_from_shapes = is_planned && !node.op().traits().is_impure};
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) == nullptr || node.input(i)->constant()) continue;
      const NodeLevel& source = levels_.at(node.input(i)->producer());
      const bool must_wait =
          is_planned && node.op().signature().input(i).decides_shape && !source.follows_from_shapes;
      own.level = std::max(own.level, source.level + (must_wait ? 1 : 0));
      own.follows_from_shapes &= source.follows_from_shapes || node.op().traits().reads_shape_only;
    }
    if ((own.level % 2 == 0) != is_planned) ++own.level;
    levels_.emplace(&node, own);
  }

  /// Index arithmetic joins the subgraph that reads it, whose plan then knows how a Slice's end follows from
  /// its start.
  void sink(const Node& node) {
    const Value& result = *node.output();
    if (node.outputs().size() > 1 || result.is_output() || result.uses().empty()) return;
    const size_t later = of(result.uses().front().node);
    const auto is_there = [&](const ir::Use& use) { return of(use.node) == later; };
    if (later % 2 == 0 && later > of(&node) && std::ranges::all_of(result.uses(), is_there) &&
        is_index_arithmetic(node))
      levels_.at(&node).level = later;
  }

  std::unordered_map<const Node*, NodeLevel> levels_{{nullptr, {}}};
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

void find_edges(Partition& partition) {
  const std::unordered_set<const Node*> inside(partition.nodes.begin(), partition.nodes.end());
  const std::unordered_set<const Value*> deciding = deciding_values(partition.nodes);
  std::unordered_set<const Value*> seen{nullptr};
  for (const Node* node : partition.nodes) {
    for (const Value* input : node->inputs()) {
      if (!seen.insert(input).second || input->constant() || inside.contains(input->producer())) continue;
      partition.inputs.push_back(input);
      partition.decides_shape.push_back(deciding.contains(input));
    }
    for (const Value* output : node->outputs()) {
      const auto is_outside = [&](const ir::Use& use) { return !inside.contains(use.node); };
      if (output->is_output() || std::ranges::any_of(output->uses(), is_outside))
        partition.outputs.push_back(output);
    }
  }
}

}  // namespace

std::vector<Partition> partition_graph(const ir::Graph& graph) {
  const Levels levels(graph);
  std::map<size_t, std::vector<const Node*>> by_level;
  for (const Node& node : graph.nodes()) by_level[levels.of(&node)].push_back(&node);
  std::vector<Partition> partitions;
  for (auto& [level, nodes] : by_level) {
    if (level % 2 == 0) {
      find_edges(partitions.emplace_back(Partition{std::move(nodes), true}));
    } else {
      for (const Node* node : nodes) partitions.push_back({{node}});
    }
  }
  return partitions;
}

bool fits_one_plan(const ir::Graph& graph) {
  const Levels levels(graph);
  return std::ranges::all_of(graph.inputs(), has_plannable_type) &&
         std::ranges::all_of(graph.outputs(), has_plannable_type, &ir::Output::value) &&
         std::ranges::all_of(graph.nodes(), [&](const Node& node) { return levels.of(&node) == 0; });
}

ir::Graph extract_subgraph(const Partition& partition) {
  ir::Graph graph;
  ir::Copier copier(graph);
  for (size_t i = 0; i < partition.inputs.size(); ++i) {
    const Value* input = partition.inputs[i];
    copier.map(input, graph.add_input(input->name, input->type(),
                                      partition.decides_shape[i] ? input->fact().contents : std::nullopt));
  }
  for (const Node* node : partition.nodes) copier.copy(*node);
  for (const Value* output : partition.outputs) graph.add_output(output->name, copier.copy_of(output));
  return graph;
}

}  // namespace graphopt::compiler
