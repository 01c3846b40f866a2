#include "runtime/program.h"

#include <algorithm>
#include <set>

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

std::map<std::string, size_t> count_ops(const ir::Graph& graph) {
  std::map<std::string, size_t> counts;
  for (const ir::Node& node : graph.nodes()) ++counts[std::string(node.op().name())];
  return counts;
}

Inspection summarize(const ir::Graph& imported) {
  Inspection summary{.ops_before = count_ops(imported)};
  for (const ir::Value* constant : imported.constants()) summary.weight_bytes += constant->type().byte_size();
  return summary;
}

void check_free_dimensions(const ir::Graph& graph, const SessionOptions& options) {
  std::set<std::string> names;
  for (const ir::Value* input : graph.inputs()) {
    for (const ir::Dim& dim : input->dims()) names.insert(dim.name());
  }
  names.erase("");
  for (const auto& [name, size] : options.free_dimensions) {
    if (size < 0)
      fail(ErrorCode::InvalidArgument, "the dimension {} cannot have the size {}", quote(name), size);
    if (!names.contains(name)) {
      fail(ErrorCode::InvalidArgument, "no input has a free dimension {}; the named ones are: {}",
           quote(name), names.empty() ? "none" : join(names, ", ", quote));
    }
  }
}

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

Program::Program(ir::Graph graph, Setup setup)
    : setup_(std::move(setup)),
      as_imported_(summarize(graph)),
      model_(optimize(std::move(graph), setup_)),
      interface_(model_.usual().graph),
      plans_(setup_.options.max_cached_plans) {
  if (const auto shapes = interface_.bind(InputShapes{}); is_complete(shapes)) specialization(shapes);
}

OptimizedModel Program::optimize(ir::Graph graph, const Setup& setup) {
  check_free_dimensions(graph, setup.options);
  const ScopedFloatMode mode(FloatMode::standard());
  return {std::move(graph), setup.options, *setup.backend};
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
  Plan plan = lower(std::move(graph), *setup_.backend);

  const auto run_memory_pass = [&](std::string_view name, FunctionRef<size_t(bool)> body) {
    PassReport& report = reports[passes::pass_index(name)];
    const Stopwatch stopwatch;
    report.rewrites = body(report.enabled);
    if (report.enabled) report.milliseconds = stopwatch.milliseconds();
  };
  run_memory_pass("ConcatInPlace", [&](bool enabled) { return enabled ? nest_buffers(plan) : 0; });
  run_memory_pass("MemoryReuse", [&](bool enabled) { return plan_memory(plan, enabled); });
  return std::make_shared<Specialization>(std::move(plan), *setup_.backend, std::move(reports), tuning, total.milliseconds());
}

SpecializationPtr Program::specialization(ShapeKey shapes) const {
  return plans_.get(shapes, [&] {
    try {
      return compile(shapes);
    } catch (...) {
      if (is_complete(interface_.bind(InputShapes{}))) throw;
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

  Inspection inspection = as_imported_;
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
