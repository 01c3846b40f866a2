#include "runtime/program.h"

#include <algorithm>

#include "ir/clone.h"
#include "ir/print.h"
#include "passes/manager.h"
#include "runtime/backends.h"
#include "runtime/profile.h"
#include "support/cpu_limits.h"
#include "support/fail.h"
#include "support/stopwatch.h"
#include "support/workers.h"

namespace graphopt::runtime {
namespace {

bool is_complete(const std::vector<const Shape*>& shapes) { return std::ranges::count(shapes, nullptr) == 0; }

}  // namespace

Program::Setup::Setup(SessionOptions requested) : options(std::move(requested)) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail(ErrorCode::InvalidArgument, "threads is {}; it may be 1 to {}, or 0 for all", options.threads,
         kMaxThreads);
  }
  if (options.max_cached_plans == 0) fail(ErrorCode::InvalidArgument, "max_cached_plans must be at least 1");
  if (options.threads == 0) options.threads = usable_threads();
  backend = make_backend(options);
}

Program::Program(PreparedModel model, Setup setup, std::unique_ptr<cache::Entry> entry)
    : setup_(std::move(setup)),
      entry_(std::move(entry)),
      model_(std::move(model), setup_.options, *setup_.backend),
      interface_(model_.usual().graph),
      plans_(setup_.options.max_cached_plans) {
  if (has_one_plan()) {
    specialization(interface_.bind(InputShapes{}));
  } else if (entry_) {
    entry_->update(model_.prepared());
  }
}

bool Program::has_one_plan() const { return is_complete(interface_.bind(InputShapes{})); }

Plan Program::lower_and_store(ir::Graph graph) const {
  if (!entry_)
    return lower(std::move(graph), *setup_.backend, has_one_plan() ? Originals::Free : Originals::Keep);
  Plan plan = lower(std::move(graph), *setup_.backend);
  const std::vector<ir::Value*> settled =
      has_one_plan() ? model_.usual().graph.constants() : std::vector<ir::Value*>();
  for (const ir::Value* value : settled) value->constant()->drop_unused_forms();
  entry_->update(model_.prepared());
  for (const ir::Value* value : settled) value->constant()->settle();
  return plan;
}

SpecializationPtr Program::compile(ShapeKey shapes) const {
  const ScopedFloatMode mode(FloatMode::standard());
  const Stopwatch total;
  const OptimizedGraph& optimized = model_.for_shapes(shapes);
  std::vector<ir::Type> types;
  for (const TensorInfo& input : interface_.inputs())
    types.emplace_back(input.type, ir::to_dims(*shapes[types.size()]));

  const TuningReport tuning = setup_.backend->tune([&](const target::Backend& backend) {
    SessionOptions silent = setup_.options;
    silent.dump = nullptr;
    ir::Graph trial = ir::clone(optimized.graph, types);
    passes::PassManager(trial, silent, backend).specialize();
    return trial;
  });

  ir::Graph graph = ir::clone(optimized.graph, types);
  passes::PassManager manager(graph, setup_.options, *setup_.backend, optimized.passes);
  manager.specialize();
  std::vector<PassReport> reports = std::move(manager).take_reports();
  Plan plan = lower_and_store(std::move(graph));

  const auto run_memory_pass = [&](std::string_view name, FunctionRef<size_t(bool)> body) {
    PassReport& report = reports[passes::pass_index(name)];
    const Stopwatch stopwatch;
    report.rewrites = body(report.enabled);
    if (report.enabled) report.milliseconds = stopwatch.milliseconds();
  };
  run_memory_pass("ConcatInPlace", [&](bool enabled) { return enabled ? nest_buffers(plan) : 0; });
  run_memory_pass("MemoryReuse", [&](bool enabled) { return plan_memory(plan, enabled); });
  return std::make_shared<Specialization>(std::move(plan), *setup_.backend, std::move(reports), tuning,
                                          total.milliseconds());
}

SpecializationPtr Program::specialization(ShapeKey shapes) const {
  return plans_.get(shapes, [&] {
    try {
      return compile(shapes);
    } catch (...) {
      if (has_one_plan()) throw;
      rethrow_blaming_input("with the input shapes " +
                            join(shapes, ", ", [](const Shape* shape) { return to_string(*shape); }));
    }
  });
}

SpecializationPtr Program::bind(const NamedTensors& inputs, Workspace& workspace) const {
  interface_.bind(inputs, workspace.inputs);
  workspace.shapes.clear();
  for (const Tensor* input : workspace.inputs) workspace.shapes.push_back(&input->shape());
  return specialization(workspace.shapes);
}

void Program::run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options) const {
  auto workspace = workspaces_.borrow();
  const SpecializationPtr compiled = bind(inputs, *workspace);
  if (outputs.empty()) outputs.resize(interface_.outputs().size());
  interface_.check_writable(outputs, workspace->inputs);
  compiled->executor.run({workspace->inputs, outputs, workspace->arena, options});
}

std::vector<Tensor> Program::run(const NamedTensors& inputs, const RunOptions& options) const {
  std::vector<Tensor> outputs;
  run(inputs, outputs, options);
  return outputs;
}

void Program::prepare(const InputShapes& shapes) const {
  const std::vector<const Shape*> ordered = interface_.bind(shapes);
  if (const auto absent = std::ranges::find(ordered, nullptr); absent != ordered.end()) {
    const TensorInfo& info = interface_.inputs()[absent - ordered.begin()];
    fail(ErrorCode::InvalidInput, "the input {} is {}, so its shape must be given", quote(info.name),
         declared_type(info));
  }
  specialization(ordered);
}

Inspection Program::inspect(const InputShapes& shapes) const {
  const std::vector<const Shape*> ordered = interface_.bind(shapes);
  const SpecializationPtr compiled = is_complete(ordered) ? specialization(ordered) : nullptr;
  const ir::Graph& graph = compiled ? compiled->executor.plan().graph : model_.usual().graph;

  Inspection inspection = model_.prepared().summary;
  if (entry_) inspection.cache = entry_->state();
  inspection.ops_after = count_ops(graph);
  inspection.graph = ir::print(graph);
  inspection.passes = compiled ? compiled->passes : model_.usual().passes;
  if (!compiled) return inspection;

  inspection.has_plan = true;
  for (const Step& step : compiled->executor.plan().steps) inspection.steps.push_back(describe(step));
  inspection.arena_bytes = compiled->executor.plan().arena_bytes;
  inspection.live_bytes = compiled->executor.plan().live_bytes;
  inspection.tuning = compiled->tuning;
  inspection.plan_milliseconds = compiled->milliseconds;
  return inspection;
}

Profile Program::profile(const NamedTensors& inputs, int runs) const {
  if (runs < 1) fail(ErrorCode::InvalidArgument, "a profile needs at least one run, not {}", runs);
  auto workspace = workspaces_.borrow();
  const SpecializationPtr compiled = bind(inputs, *workspace);
  return profile_plan(compiled->executor.plan(), *setup_.backend, runs, [&](std::span<double> times) {
    std::vector<Tensor> outputs(interface_.outputs().size());
    compiled->executor.run({workspace->inputs, outputs, workspace->arena, {}, times});
  });
}

}  // namespace graphopt::runtime
