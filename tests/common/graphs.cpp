#include "common/graphs.h"

#include <algorithm>
#include <cmath>

#include "ir/parse.h"
#include "ops/registry.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"
#include "tools/common/comparison.h"
#include "tools/common/toolchain.h"

namespace graphopt::test {

Tensor random_tensor(ElementType type, const Shape& shape, Random& random) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    const double unit = static_cast<double>(random()) / Random::max();
    if (is_floating(type)) {
      value = 2 * unit - 1;
    } else {
      value = std::round(is_signed_integer(type)     ? 16 * unit - 8
                         : type == ElementType::Bool ? unit
                                                     : 8 * unit);
    }
  }
  return make_tensor(type, shape, values);
}

ir::Graph parse_graph(std::string_view source) {
  Random random(7);
  return ir::parse(
      source,
      {.make_op =
           [](std::string_view name, const ir::Attributes& attributes) {
             return ops::Registry::instance().make(name, attributes);
           },
       .fill = [&](const ir::Type& type) { return random_tensor(type.element(), type.shape(), random); }});
}

NamedTensors random_inputs(const ir::Graph& graph, const std::map<std::string, int64_t>& sizes,
                           uint32_t seed) {
  Random random(seed);
  NamedTensors inputs;
  for (const ir::Value* input : graph.inputs()) {
    Shape shape;
    for (const ir::Dim& dim : input->dims()) {
      shape.push_back(dim.is_static() ? dim.value() : sizes.contains(dim.name()) ? sizes.at(dim.name()) : 3);
    }
    inputs.emplace_back(input->name, random_tensor(input->type().element(), shape, random));
  }
  return inputs;
}

PassSet random_passes(Random& random) {
  PassSet passes = PassSet::none();
  for (const PassInfo& pass : available_passes()) {
    if (random() % 2 == 0 && pass.on_by_default) passes.enable(pass.name);
  }
  return passes;
}

SessionOptions plain_options() { return {.backend = "reference", .passes = PassSet::none()}; }

std::unique_ptr<runtime::Program> compile(const ir::Graph& graph, SessionOptions options,
                                          std::unique_ptr<target::Backend> backend) {
  options.verify_passes = true;
  return tools::compile(graph, std::move(options), {.make_backend = [&](const SessionOptions& /*options*/) {
                          return std::move(backend);
                        }});
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  const bool has_nan =
      std::ranges::any_of(read_elements<double>(actual), [](double x) { return std::isnan(x); });
  return has_nan ? INFINITY : tools::relative_error(actual, expected);
}

std::string difference(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                       double tolerance) {
  if (actual.size() != expected.size()) return text("{} outputs, not {}", actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const ir::Type type = ir::Type::of(expected[i]);
    if (ir::Type::of(actual[i]) != type)
      return text("output {} is {}, not {}", i, ir::Type::of(actual[i]), type);
    if (!is_floating(type.element())) {
      if (!identical(actual[i], expected[i])) return text("output {} has other integers", i);
    } else if (const double error = relative_error(actual[i], expected[i]); error > tolerance) {
      return text("output {} has a relative error of {}", i, error);
    }
  }
  return {};
}

std::vector<Tensor> reference_results(const ir::Graph& graph, const NamedTensors& inputs) {
  return compile(graph, plain_options())->run(inputs);
}

std::string disagreement(const runtime::Program& program, const ir::Graph& graph, const NamedTensors& inputs,
                         double tolerance) {
  return difference(program.run(inputs), reference_results(graph, inputs), tolerance);
}

}  // namespace graphopt::test
