#include "ir/clone.h"

namespace graphopt::ir {

Value* Copier::copy_of(const Value* original) {
  if (const auto found = copies_.find(original); found != copies_.end()) return found->second;
  if (!original->constant())
    fail(ErrorCode::Internal, "{} is read before it is copied", quote(original->name));
  return copies_[original] = target_.add_constant(original->constant(), original->name);
}

void Copier::copy(const Node& node) {
  NodeSpec spec = NodeSpec::like(node);
  spec.inputs.reserve(node.inputs().size());
  for (const Value* input : node.inputs()) spec.inputs.push_back(copy_of(input));
  const Node& added = target_.add_node(std::move(spec), next_);
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Value* original = node.output(i);
    added.output(i)->name = original->name;
    if (const Type& type = original->type(); type.layout() != Layout::Plain || type.is_on_device()) {
      added.output(i)->set_layout(type.layout());
      added.output(i)->set_storage(type.storage());
      added.output(i)->strides = original->strides;
    }
    map(original, added.output(i));
  }
}

Graph clone(const Graph& graph, std::span<const Type> input_types, std::span<const ConstantPtr> known) {
  std::vector<Fact> inputs(graph.inputs().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].type = input_types.empty() ? graph.inputs()[i]->type() : input_types[i];
    if (!known.empty()) inputs[i].constant = known[i];
  }
  return clone_with(graph, inputs);
}

Graph clone_with(const Graph& graph, std::span<const Fact> inputs) {
  Graph copy;
  Copier copier(copy);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value* input = graph.inputs()[i];
    const auto& [type, contents, constant] = inputs[i];
    copier.map(input, copy.add_input(input->name, type, contents));
    if (constant && !input->is_dead()) copier.map(input, copy.add_constant(constant, input->name));
  }
  for (const Node& node : graph.nodes()) copier.copy(node);
  for (const Output& output : graph.outputs()) copy.add_output(output.name, copier.copy_of(output.value));
  return copy;
}

}  // namespace graphopt::ir
