#include "target/operands.h"

#include <algorithm>

namespace graphopt::target {

Operands::Operands(const ir::Node& node) : node_(node) {
  const auto typical = [&](const ir::Value* value) -> const ir::Fact* {
    if (value == nullptr) return nullptr;
    return value->type().is_static() ? &value->fact()
                                     : &typical_.emplace_front(ir::Fact{value->type().typical()});
  };
  for (const ir::Value* input : node.inputs()) inputs_.push_back(typical(input));
  for (const ir::Value* output : node.outputs()) outputs_.push_back(typical(output));
}

Operands::Operands(const ir::Node& node, absl::FunctionRef<const ir::Fact&(const ir::Value&)> fact_of)
    : node_(node) {
  for (const ir::Value* input : node.inputs())
    inputs_.push_back(input != nullptr ? &fact_of(*input) : nullptr);
  for (const ir::Value* output : node.outputs()) outputs_.push_back(&fact_of(*output));
}

std::optional<std::vector<Tensor>> Operands::parameters() const {
  std::vector<Tensor> parameters(inputs_.size());
  for (size_t i = 1; i < inputs_.size(); ++i) {
    if (has(i) && !inputs_[i]->is_known()) return std::nullopt;
    parameters[i] = known(i);
  }
  return parameters;
}

void Operands::set_strides(size_t index, std::span<const int64_t> strides) {
  strides_.resize(std::max(strides_.size(), index + 1));
  strides_[index] = strides;
}

ir::Graph Operands::isolate() const {
  ir::Graph graph;
  ir::NodeSpec spec = ir::NodeSpec::like(node_);
  for (const ir::Fact* input : inputs_) {
    spec.inputs.push_back(input == nullptr    ? nullptr
                          : input->constant   ? graph.add_constant(input->constant)
                          : input->is_known() ? graph.add_constant(input->known_tensor())
                                              : graph.add_input({}, input->type));
  }
  ir::Node& copy = graph.add_node(std::move(spec));
  copy.reason = node_.reason;
  for (size_t i = 0; i < outputs_.size(); ++i) copy.output(i)->set_layout(output(i).layout());
  return graph;
}

}  // namespace graphopt::target
