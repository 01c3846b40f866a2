#include "ir/decompose.h"

#include <algorithm>
#include <iterator>

#include "ir/composite.h"
#include "ir/fused.h"

namespace graphopt::ir {

Graph on_inputs_of(const Node& node, absl::FunctionRef<Values(Builder&, const Values&)> body) {
  Graph graph;
  Values inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(input == nullptr    ? nullptr
                     : input->constant() ? graph.add_constant(input->constant(), input->name)
                                         : graph.add_input({}, input->type().logical()));
  }
  GraphBuilder build(graph);
  for (Value* output : body(build, inputs)) graph.add_output({}, output);
  for (Node* part = graph.first(); part != nullptr; part = graph.after(*part))
    part->exactness = node.exactness;
  return graph;
}

Graph decompose(const Node& node, Parts parts) {
  return on_inputs_of(node, [&](Builder& build, const Values& inputs) {
    const auto add = [&](const NodeSpec& part) -> Values {
      if (parts == Parts::Ops) return add_decomposed(build, part.op, part.inputs, part.output_count);
      const auto outputs = build.add_node(part.op, part.inputs, part.output_count).outputs();
      return {outputs.begin(), outputs.end()};
    };
    const auto* fused = node.op().as<Fused>();
    NodeSpec part{node.shared_op(), inputs};
    if (fused != nullptr)
      part = {fused->main(), {inputs.begin(), inputs.begin() + fused->main_input_count()}};
    for (const EpilogueStep& step : epilogue_of(node.op())) {
      if (parts == Parts::MainOps && !step.op->traits().chainable) {
        part.op = share(Fused(part.op, part.inputs.size(), step.op, step.input_count, step.running_input));
        std::ranges::copy(step.inputs<Value*>(inputs, nullptr), std::back_inserter(part.inputs));
      } else {
        part = {step.op, step.inputs<Value*>(inputs, add(part)[0])};
      }
    }
    part.output_count = node.outputs().size();
    return add(part);
  });
}

}  // namespace graphopt::ir
