#include "runtime/executor/subgraph_executor.h"

#include <array>
#include <cstring>

#include "base/fail.h"
#include "compile/step_report.h"
#include "platform/float_mode.h"
#include "platform/log.h"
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
      class_plans_(context.options.max_cached_plans),
      exact_plans_(context.options.max_cached_plans) {
  // A strict session names its shapes in advance, and may not allocate when they change.
  if (context.backend.takes_free_sizes() && !context.options.strict) classes_.emplace(graph);
}

compiler::CompiledPlan SubgraphExecutor::compile(std::span<const ir::Fact> inputs) const {
  return compiler::compile_plan(graph_, inputs, context_.options, context_.backend, context_.originals);
}

// A fault in the model or the inputs is reported by the exact plan, with its real sizes.
compiler::CompiledPlan SubgraphExecutor::compile_class(const compiler::StaticInputs& inputs) const {
  try {
    return compile(classes_->facts_of(inputs));
  } catch (const Error& error) {
    const bool is_transient = error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::Cancelled;
    if (is_transient || (error.code() == ErrorCode::Internal && context_.options.verify_passes)) throw;
    log_message(LogLevel::Info, [&] {
      return text("shapes like {} each need a plan of their own: {}", compiler::join_shapes(inputs.shapes),
                  error.what());
    });
    return {};
  }
}

PlanPtr SubgraphExecutor::class_plan_for(const compiler::StaticInputs& inputs) const {
  const std::optional<Shape> key = classes_ ? classes_->key_of(inputs) : std::nullopt;
  if (!key) return nullptr;
  PlanPtr plan = class_plans_.get(std::array{&*key}, [&] { return compile_class(inputs); });
  if (!plan->executable) return nullptr;
  return plan;
}

PlanPtr SubgraphExecutor::exact_plan_for(const compiler::StaticInputs& inputs) const {
  const auto compile_exact = [&] { return compile(compiler::exact_facts(graph_, inputs)); };
  if (inputs.values.empty()) return exact_plans_.get(inputs.shapes, compile_exact);
  std::vector<Shape> contents(inputs.values.size());
  std::vector<const Shape*> key(inputs.shapes.begin(), inputs.shapes.end());
  for (size_t i = 0; i < contents.size(); ++i) {
    if (inputs.values[i]) key.push_back(&(contents[i] = as_key(inputs.values[i])));
  }
  return exact_plans_.get(key, compile_exact);
}

BoundPlan SubgraphExecutor::bound_plan_for(const compiler::StaticInputs& inputs) const {
  const ScopedFloatMode mode(FloatMode::standard());
  const auto bind = [&](const PlanPtr& compiled) -> BoundPlan {
    for (PlanCache* cache : {&class_plans_, &exact_plans_}) cache->mark_prepared(*compiled);
    auto binding = std::make_shared<target::Binding>(compiled->plan());
    const bool is_served =
        binding->bind({[&](size_t input) -> const Shape& { return *inputs.shapes[input]; },
                       [&](size_t input) -> const Tensor& { return inputs.values[input]; }});
    return {compiled, is_served ? std::move(binding) : nullptr};
  };
  if (const PlanPtr compiled = class_plan_for(inputs)) {
    if (BoundPlan bound = bind(compiled); bound.binding) return bound;
  }
  return bind(exact_plan_for(inputs));
}

bool SubgraphExecutor::run(const compiler::CompiledPlan& compiled, std::span<const Tensor* const> inputs,
                           std::span<Tensor> outputs, const RunContext& context) const {
  if (context.trace == nullptr)
    return compiled.executable->run(
        {inputs, outputs, context.stream, context.options, {}, nullptr, context.placer});
  std::vector<double> times(compiled.plan().steps.size());
  const auto add_to_trace = [&](const target::Binding& binding) {
    for (size_t i = 0; i < times.size(); ++i)
      context.trace->add(this, i, compiler::report_on(binding, i), times[i]);
  };
  const absl::FunctionRef<void(const target::Binding&)> observer = add_to_trace;
  return compiled.executable->run(
      {inputs, outputs, context.stream, context.options, times, &observer, context.placer});
}

void SubgraphExecutor::run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
                           const RunContext& context) const {
  SmallVector<const Shape*, 8> shapes(inputs.size());
  SmallVector<Tensor, 8> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    shapes[i] = &inputs[i]->shape();
    if (!decides_shape_[i]) continue;
    values.resize(inputs.size());
    values[i] = *inputs[i];
  }
  const PlanPtr shared = class_plan_for({shapes, values});
  if (!shared || !run(*shared, inputs, outputs, context))
    run(*exact_plan_for({shapes, values}), inputs, outputs, context);
}

void SubgraphExecutor::evict_plans_beyond(size_t arena_bytes) const {
  // The latest class may have served sizes well below the typical ones, which its buffers state.
  const std::vector<PlanPtr> classes = class_plans_.plans();
  const compiler::CompiledPlan* latest = classes.empty() ? nullptr : classes.front().get();
  const auto is_too_large = [&](const target::Buffer& buffer) {
    return buffer.space == target::MemorySpace::Arena && buffer.bytes > arena_bytes;
  };
  for (PlanCache* cache : {&class_plans_, &exact_plans_}) {
    cache->evict_if([&](const compiler::CompiledPlan& compiled) {
      return &compiled != latest && compiled.executable &&
             std::ranges::any_of(compiled.plan().buffers, is_too_large);
    });
  }
}

void SubgraphExecutor::release_spares() const {
  for (const PlanCache* cache : {&class_plans_, &exact_plans_}) {
    for (const PlanPtr& compiled : cache->plans()) {
      if (compiled->executable) compiled->executable->release_spares();
    }
  }
}

}  // namespace graphopt::runtime
