#include "runtime/reports/inspection.h"

#include <algorithm>

#include "compile/arena_layout.h"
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

void add_plan(Inspection& inspection, const BoundPlan& bound) {
  const compiler::CompiledPlan& compiled = *bound.compiled;
  const target::Binding& binding = *bound.binding;
  std::vector<ArenaBlock> blocks = binding.arena_blocks();
  std::vector<compiler::Lifetime> lifetimes;
  lifetimes.reserve(blocks.size());
  for (const ArenaBlock& block : blocks)
    lifetimes.push_back({block.bytes, block.first_step, block.last_step});
  std::ranges::copy(compiled.plan().device_arena, std::back_inserter(blocks));
  for (ArenaBlock block : blocks) {
    block.first_step += inspection.steps.size();
    block.last_step += inspection.steps.size();
    inspection.arena.push_back(block);
  }
  for (size_t i = 0; i < compiled.plan().steps.size(); ++i)
    inspection.steps.push_back(compiler::report_on(binding, i));
  std::ranges::copy(compiled.unfused, std::back_inserter(inspection.unfused));
  inspection.arena_bytes = std::max(inspection.arena_bytes, binding.arena_bytes());
  inspection.live_bytes = std::max(inspection.live_bytes, compiler::most_live_bytes(lifetimes));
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
      inspect_graph(model, optimized, is_one_plan ? preview[0].plan.compiled->plan().graph : optimized.graph);
  inspection.has_plan = true;
  passes::ReportTotal total(std::move(inspection.passes));
  for (const PartitionPreview& part : preview) {
    if (part.plan.compiled) {
      add_plan(inspection, part.plan);
      total.add(part.plan.compiled->passes);
    } else if (part.deferred != nullptr) {
      for (const ir::Node& node : part.deferred->nodes())
        inspection.steps.emplace_back(compiler::report_on(node)).kernel = "deferred";
    } else {
      inspection.steps.push_back(compiler::report_on_dynamic(*part.node, part.kernel));
    }
  }
  inspection.passes = std::move(total).take();
  return inspection;
}

}  // namespace graphopt::runtime
