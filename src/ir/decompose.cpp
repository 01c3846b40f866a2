#include "ir/decompose.h"

#include "ir/fused.h"

namespace graphopt::ir {

Graph decompose(const Node& node) {
  Graph graph;
  std::vector<Value*> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(input == nullptr    ? nullptr
                     : input->constant() ? graph.add_constant(input->constant())
                                         : graph.add_input({}, input->type().with_layout(Layout::Plain)));
  }
  const auto* fused = node.op().as<Fused>();
  if (fused == nullptr) {
    graph.add_node({node.shared_op(), inputs, node.outputs().size()});
  } else {
    graph.add_node({fused->main(), {inputs.begin(), inputs.begin() + fused->main_input_count()}});
    for (const EpilogueStep& step : fused->epilogue())
      graph.add_node({step.op, step.inputs<Value*>(inputs, graph.last()->output())});
  }
  for (Value* output : graph.last()->outputs()) graph.add_output({}, output);
  return graph;
}

}  // namespace graphopt::ir
