#include "ir/composite.h"

#include <algorithm>

#include "ir/fused.h"
#include "tensor/elements.h"

namespace graphopt::ir {
namespace {

Value* decompose_padded(Builder& build, const Composite& op, Values inputs) {
  inputs.resize(std::max(inputs.size(), op.signature().inputs.size()));
  return op.decompose(build, inputs);
}

}  // namespace

void Composite::infer(Inference& inference) const {
  Graph graph;
  GraphBuilder build(graph);
  Values inputs;
  for (const Fact* input : inference.inputs())
    inputs.push_back(input != nullptr ? graph.add_input({}, input->type.logical()) : nullptr);
  inference.set_dims(decompose_padded(build, *this, std::move(inputs))->dims());
}

void Composite::compute(Inputs inputs, Outputs outputs) const {
  Graph graph;
  GraphBuilder build(graph);
  Values operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) operands[i] = inputs[i] ? build.constant(inputs[i]) : nullptr;
  const Value* result = decompose_padded(build, *this, std::move(operands));

  ValueMap<Tensor> tensors{{nullptr, {}}};
  for (const Value* constant : graph.constants()) tensors[constant] = constant->constant()->tensor();
  for (const Node& node : graph.nodes()) {
    std::vector<Tensor> arguments;
    for (const Value* input : node.inputs()) arguments.push_back(tensors.at(input));
    for (size_t i = 0; Tensor& output : evaluate(node.op(), arguments, node.outputs().size()))
      tensors[node.output(i++)] = std::move(output);
  }
  copy_elements(tensors.at(result), outputs[0]);
}

Values add_decomposed(Builder& build, const OpPtr& op, Values inputs, size_t output_count) {
  if (const auto* composite = dynamic_cast<const Composite*>(op.get()))
    return {decompose_padded(build, *composite, std::move(inputs))};
  const auto outputs = build.add_node(op, std::move(inputs), output_count).outputs();
  return {outputs.begin(), outputs.end()};
}

bool has_parts(const Op& op) { return op.is<Fused>() || dynamic_cast<const Composite*>(&op) != nullptr; }

}  // namespace graphopt::ir
