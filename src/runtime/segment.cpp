#include "runtime/segment.h"

#include <cstring>

#include "base/sizes.h"
#include "base/stopwatch.h"
#include "ir/clone.h"
#include "passes/manager.h"
#include "platform/float_mode.h"
#include "platform/log.h"
#include "runtime/profile.h"

namespace graphopt::runtime {
namespace {

/// The bytes of a tensor in the form that a plan's key has.
Shape as_key(const Tensor& tensor) {
  Shape key(divide_up(tensor.byte_size(), sizeof(int64_t)));
  if (!key.empty()) std::memcpy(key.data(), tensor.raw_data(), tensor.byte_size());
  return key;
}

}  // namespace

Segment::Segment(const ir::Graph& graph, std::vector<bool> is_bound, const Compiler& compiler)
    : graph_(graph),
      is_bound_(std::move(is_bound)),
      compiler_(compiler),
      plans_(compiler.options.max_cached_plans) {}

SpecializationPtr Segment::specialization(compiler::ShapeKey shapes, std::span<const Tensor> bound) const {
  const auto compile_now = [&] { return compile(shapes, bound); };
  if (bound.empty()) return plans_.get(shapes, compile_now);
  std::vector<Shape> contents(bound.size());
  std::vector<const Shape*> key(shapes.begin(), shapes.end());
  for (size_t i = 0; i < bound.size(); ++i) key.push_back(&(contents[i] = as_key(bound[i])));
  return plans_.get(key, compile_now);
}

SpecializationPtr Segment::specialization(std::span<const Tensor* const> inputs) const {
  std::vector<const Shape*> shapes;
  std::vector<Tensor> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    shapes.push_back(&inputs[i]->shape());
    if (is_bound_[i]) bound.push_back(*inputs[i]);
  }
  return specialization(shapes, bound);
}

SpecializationPtr Segment::compile(compiler::ShapeKey shapes, std::span<const Tensor> bound) const {
  const ScopedFloatMode mode(FloatMode::standard());
  const Stopwatch total;
  std::vector<ir::Type> types;
  std::vector<ir::ConstantPtr> known(shapes.size());
  for (size_t i = 0, next = 0; i < shapes.size(); ++i) {
    types.emplace_back(graph_.inputs()[i]->type().element(), ir::to_dims(*shapes[i]));
    if (is_bound_[i]) known[i] = std::make_shared<const ir::Constant>(bound[next++].clone());
  }

  const TuningReport tuning = compiler_.backend.tune([&](const target::Backend& backend) {
    SessionOptions silent = compiler_.options;
    silent.dump = nullptr;
    ir::Graph trial = ir::clone(graph_, types, known);
    passes::PassManager(trial, silent, backend).specialize();
    return trial;
  });

  ir::Graph graph = ir::clone(graph_, types, known);
  passes::PassManager manager(graph, compiler_.options, compiler_.backend);
  std::vector<UnfusedNode> unfused = manager.specialize();
  std::vector<PassReport> reports = std::move(manager).take_reports();
  Plan plan = compiler_.lower(std::move(graph));
  plan.unfused = std::move(unfused);

  const auto run_memory_pass = [&](std::string_view name, absl::FunctionRef<size_t(bool)> body) {
    PassReport& report = reports[passes::pass_index(name)];
    const Stopwatch stopwatch;
    report.rewrites = body(report.enabled);
    if (report.enabled) report.milliseconds = stopwatch.milliseconds();
  };
  run_memory_pass("ConcatInPlace", [&](bool enabled) { return enabled ? nest_buffers(plan) : 0; });
  run_memory_pass("MemoryReuse", [&](bool enabled) { return plan_memory(plan, enabled); });
  // A GPU's kernels are compiled here.
  auto made =
      std::make_shared<Specialization>(std::move(plan), compiler_.backend, std::move(reports), tuning);
  made->milliseconds = total.milliseconds();
  log_message(LogLevel::Info, [&] {
    return text("compiled a plan of {} steps for the shapes {} in {:.1f} ms",
                made->executor.plan().steps.size(),
                join(shapes, ", ", [](const Shape* shape) { return to_string(*shape); }), made->milliseconds);
  });
  return made;
}

void Segment::run(const Specialization& compiled, std::span<const Tensor* const> inputs,
                  std::span<Tensor> outputs, const RunContext& context) const {
  const std::vector<Step>& steps = compiled.executor.plan().steps;
  std::vector<double> times(context.trace != nullptr ? steps.size() : 0);
  compiled.executor.run({inputs, outputs, context.arena, context.options, times, context.lane});
  for (size_t i = 0; i < times.size(); ++i) context.trace->add(this, i, describe(steps[i]), times[i]);
}

}  // namespace graphopt::runtime
