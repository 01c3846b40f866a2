#include <algorithm>

#include "base/fail.h"
#include "ir/print.h"
#include "passes/manager.h"
#include "passes/quantize/quantize.h"
#include "runtime/gpu/drawing.h"
#include "runtime/outline.h"
#include "runtime/profile.h"
#include "runtime/program.h"

// What a Program says of itself.

namespace graphopt::runtime {
namespace {

void add_to(Inspection& inspection, const Specialization& compiled) {
  const Plan& plan = compiled.executor.plan();
  passes::add_reports(inspection.passes, compiled.passes);
  std::ranges::copy(plan.unfused, std::back_inserter(inspection.unfused));
  inspection.arena_bytes = std::max(inspection.arena_bytes, plan.arena_bytes);
  inspection.live_bytes = std::max(inspection.live_bytes, plan.live_bytes);
  inspection.plan_milliseconds += compiled.milliseconds;
  if (const DevicePlan* device_plan = compiled.executor.device_plan()) device_plan->add_to(inspection.device);
  TuningReport& tuning = inspection.tuning;
  tuning.file = compiled.tuning.file;
  tuning.processor = compiled.tuning.processor;
  tuning.threads = compiled.tuning.threads;
  std::ranges::copy(compiled.tuning.problems, std::back_inserter(tuning.problems));
  tuning.default_milliseconds += compiled.tuning.default_milliseconds;
  tuning.tuned_milliseconds += compiled.tuning.tuned_milliseconds;
}

}  // namespace

Forecast Program::foresee_prepared(const InputShapes& shapes) const {
  const std::vector<const Shape*> ordered = all_shapes(shapes);
  if (setup_.options.strict) prepared_.require(ordered);
  return foresee(ordered);
}

std::string Program::draw_launches(const InputShapes& shapes) const {
  if (driver() == nullptr)
    fail(ErrorCode::InvalidArgument, "the {} backend has no GPU, and so no launches", setup_.options.backend);
  return join(foresee_prepared(shapes).plans, "", [](const SpecializationPtr& compiled) {
    return runtime::draw_launches(compiled->executor.plan(), *compiled->executor.device_plan());
  });
}

Inspection Program::inspect(const InputShapes& shapes) const {
  const std::vector<const Shape*> ordered = interface_.bind(shapes);
  const bool has_plan = compiler::is_complete(ordered);
  Forecast forecast = has_plan ? foresee_prepared(shapes) : Forecast();
  const compiler::OptimizedGraph& optimized = has_plan ? model_.for_shapes(ordered) : model_.usual();
  const bool is_one_plan = has_plan && pipeline_for(ordered).whole() != nullptr;
  const ir::Graph& graph = is_one_plan ? forecast.plans[0]->executor.plan().graph : optimized.graph;

  Inspection inspection = model_.prepared().summary;
  if (store_) {
    store_->flush();
    inspection.cache = store_->state();
  }
  inspection.ops_after = compiler::count_ops(graph);
  inspection.graph = ir::print(graph);
  inspection.outline = outline_of(graph);
  inspection.warnings = warnings_;
  inspection.passes = optimized.passes;
  inspection.in_float = passes::nodes_in_float(optimized.graph, optimized.passes);
  if (const gpu::Driver* gpu = driver()) {
    inspection.device = {text("{} ({})", gpu->info().device, gpu->info().product),
                         std::string(to_string(gpu->info().replay))};
  }
  inspection.has_plan = has_plan;
  inspection.steps = std::move(forecast.steps);
  inspection.arena = std::move(forecast.arena);
  for (const SpecializationPtr& compiled : forecast.plans) add_to(inspection, *compiled);
  return inspection;
}

Profile Program::profile(const NamedTensors& inputs, int runs) const {
  if (runs < 1) fail(ErrorCode::InvalidArgument, "a profile needs at least one run, not {}", runs);
  return profile_runs(*setup_.backend, runs, [&](Trace& trace) {
    std::vector<Tensor> outputs;
    run(inputs, outputs, {}, &trace);
  });
}

}  // namespace graphopt::runtime
