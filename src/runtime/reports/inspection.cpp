#include "runtime/reports/inspection.h"

#include <algorithm>

#include "compile/outline.h"
#include "compile/step_report.h"
#include "ir/print.h"
#include "passes/manager.h"
#include "passes/quantize/quantize.h"

namespace graphopt::runtime {
namespace {

/// `shown` is the graph that the report prints.
Inspection inspect_graph(const CompiledModel& model, const compiler::OptimizedGraph& optimized,
                         const ir::Graph& shown) {
  Inspection inspection = model.optimized().prepared().summary;
  if (artifact::Store* store = model.store()) {
    store->flush();
    inspection.cache = store->state();
  }
  inspection.ops_after = compiler::count_ops(shown);
  inspection.graph = ir::print(shown);
  inspection.outline = compiler::outline_of(shown);
  inspection.warnings = model.warnings();
  inspection.passes = optimized.passes;
  inspection.in_float = passes::nodes_in_float(optimized.graph, optimized.passes);
  inspection.device = model.backend().device_api().report();
  return inspection;
}

void add_tuning(TuningReport& total, const TuningReport& more) {
  total.file = more.file;
  total.processor = more.processor;
  total.threads = more.threads;
  std::ranges::copy(more.problems, std::back_inserter(total.problems));
  total.default_milliseconds += more.default_milliseconds;
  total.tuned_milliseconds += more.tuned_milliseconds;
}

void add_plan(Inspection& inspection, const compiler::CompiledPlan& compiled) {
  const target::Plan& plan = compiled.plan();
  for (ArenaBlock block : plan.arena) {
    block.first_step += inspection.steps.size();
    block.last_step += inspection.steps.size();
    inspection.arena.push_back(block);
  }
  for (const target::Step& step : plan.steps) inspection.steps.push_back(compiler::report_on(step));
  passes::add_reports(inspection.passes, compiled.passes);
  std::ranges::copy(compiled.unfused, std::back_inserter(inspection.unfused));
  inspection.arena_bytes = std::max(inspection.arena_bytes, plan.arena_bytes);
  inspection.live_bytes = std::max(inspection.live_bytes, plan.live_bytes);
  inspection.plan_milliseconds += compiled.milliseconds;
  compiled.executable->add_to(inspection.device);
  add_tuning(inspection.tuning, compiled.tuning);
}

}  // namespace

Inspection inspect_model(const CompiledModel& model) {
  const compiler::OptimizedGraph& usual = model.optimized().usual();
  return inspect_graph(model, usual, usual.graph);
}

Inspection inspect_plans(const CompiledModel& model, compiler::ShapeKey shapes) {
  const Preview preview = model.preview(shapes);
  const compiler::OptimizedGraph& optimized = model.optimized().for_shapes(shapes);
  const bool is_one_plan = model.executor_for(shapes).whole() != nullptr;
  Inspection inspection =
      inspect_graph(model, optimized, is_one_plan ? preview[0].plan->plan().graph : optimized.graph);
  inspection.has_plan = true;
  for (const PartitionPreview& part : preview) {
    if (part.plan) {
      add_plan(inspection, *part.plan);
    } else if (part.deferred != nullptr) {
      for (const ir::Node& node : part.deferred->nodes())
        inspection.steps.emplace_back(compiler::report_on(node)).kernel = "deferred";
    } else {
      inspection.steps.push_back(compiler::report_on_dynamic(*part.node));
    }
  }
  return inspection;
}

}  // namespace graphopt::runtime
