#include "common/numbers.h"

#include "tensor/elements.h"
#include "tools/common/comparison.h"

namespace graphopt::test {

NamedTensors inputs_with(const ir::Graph& graph, double value, size_t input) {
  NamedTensors inputs = random_inputs(graph);
  Tensor& target = inputs.at(input).second;
  copy_elements(make_scalar(target.type(), value), 0, target, target.size() * 13 / 23);
  return inputs;
}

std::string local_disagreement(const runtime::Program& program, const ir::Graph& graph,
                               const NamedTensors& inputs) {
  const std::vector<Tensor> actual = program.run(inputs);
  const std::vector<Tensor> expected = reference_results(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const TensorCheck check = tools::compare(actual[i], expected[i], kLayerTolerance);
    if (!check.difference.empty()) return text("output {} {}", i, check.difference);
  }
  return {};
}

}  // namespace graphopt::test
