#include "runtime/executor/subgraph_executor.h"

#include <cstring>

#include "compile/step_report.h"
#include "runtime/reports/profiler.h"
#include "tensor/sizes.h"

namespace graphopt::runtime {
namespace {

/// The bytes of a tensor in the form that a plan's key has.
Shape as_key(const Tensor& tensor) {
  Shape key(divide_up(tensor.byte_size(), sizeof(int64_t)));
  if (!key.empty()) std::memcpy(key.data(), tensor.raw_data(), tensor.byte_size());
  return key;
}

}  // namespace

SubgraphExecutor::SubgraphExecutor(const ir::Graph& graph, std::vector<bool> decides_shape,
                                   const CompileContext& context)
    : graph_(graph),
      decides_shape_(std::move(decides_shape)),
      context_(context),
      plans_(context.options.max_cached_plans) {}

PlanPtr SubgraphExecutor::plan_for(const compiler::StaticInputs& inputs) const {
  const auto compile = [&] {
    return compiler::compile_plan(graph_, inputs, context_.options, context_.backend, context_.originals);
  };
  if (inputs.values.empty()) return plans_.get(inputs.shapes, compile);
  std::vector<Shape> contents(inputs.values.size());
  std::vector<const Shape*> key(inputs.shapes.begin(), inputs.shapes.end());
  for (size_t i = 0; i < contents.size(); ++i) {
    if (inputs.values[i]) key.push_back(&(contents[i] = as_key(inputs.values[i])));
  }
  return plans_.get(key, compile);
}

PlanPtr SubgraphExecutor::plan_for_tensors(std::span<const Tensor* const> inputs) const {
  std::vector<const Shape*> shapes(inputs.size());
  std::vector<Tensor> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    shapes[i] = &inputs[i]->shape();
    if (!decides_shape_[i]) continue;
    values.resize(inputs.size());
    values[i] = *inputs[i];
  }
  return plan_for({shapes, values});
}

void SubgraphExecutor::run(const compiler::CompiledPlan& compiled, std::span<const Tensor* const> inputs,
                           std::span<Tensor> outputs, const RunContext& context) const {
  const std::vector<target::Step>& steps = compiled.plan().steps;
  std::vector<double> times(context.trace != nullptr ? steps.size() : 0);
  compiled.executable->run({inputs, outputs, context.stream, context.options, times});
  for (size_t i = 0; i < times.size(); ++i)
    context.trace->add(this, i, compiler::report_on(steps[i]), times[i]);
}

}  // namespace graphopt::runtime
