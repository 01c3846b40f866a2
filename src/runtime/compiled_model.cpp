#include "runtime/compiled_model.h"

#include <algorithm>

#include "base/fail.h"
#include "platform/log.h"
#include "runtime/checks/strict.h"
#include "target/timings.h"

namespace graphopt::runtime {
namespace {

std::vector<std::string> warnings_about(const compiler::PreparedModel& model, const Setup& setup) {
  std::vector<std::string> warnings = setup.warnings;
  std::ranges::copy(model.summary.warnings, std::back_inserter(warnings));
  const TunedKernels& tuned = setup.options.tuned;
  const target::TimingStore* timings = setup.backend->timings();
  if (!tuned.choices.empty() && (timings == nullptr || !timings->scope().holds_for(tuned))) {
    warnings.push_back(text("the tuned kernels are passed over: they are for {}{}", quote(tuned.processor),
                            tuned.threads > 0 ? text(" with threads = {}", tuned.threads) : ""));
  }
  std::ranges::move(setup.backend->warnings(), std::back_inserter(warnings));
  return warnings;
}

void release_originals(const ir::Graph& graph) {
  for (const ir::Value* value : graph.constants()) value->constant()->release_original();
}

}  // namespace

CompiledModel::CompiledModel(compiler::PreparedModel model, const Setup& setup,
                             std::unique_ptr<artifact::Store> store)
    : store_(std::move(store)),
      optimized_(std::move(model), setup.options, *setup.backend),
      warnings_(warnings_about(optimized_.prepared(), setup)),
      interface_(optimized_.usual().graph, setup.options.free_dimensions),
      has_fixed_shapes_(compiler::is_complete(interface_.bind(InputShapes{}))),
      context_{setup.options, *setup.backend},
      usual_(optimized_.usual().graph, context_) {
  if (setup.options.strict) require_one_plan(optimized_.usual().graph);
  for (const std::string& warning : warnings_) log_message(LogLevel::Warning, [&] { return warning; });

  // With only one plan, nothing but a store can want a weight's original after it is prepacked.
  const bool has_one_plan = has_fixed_shapes_ && fits_one_plan();
  const bool releases_originals = has_one_plan && !store_;
  // A GPU backend may lower a node a second time, once it has compiled the plan's kernels.
  const bool lowers_once = setup.backend->kernel_cache() == nullptr;
  if (releases_originals && lowers_once) context_.originals = compiler::Originals::Release;
  if (has_fixed_shapes_) {
    const Preview plans = preview(interface_.bind(InputShapes{}));
    if (releases_originals && !lowers_once) {
      release_originals(optimized_.usual().graph);
      release_originals(plans[0].plan.compiled->plan().graph);
    }
  }
  if (store_) save(has_one_plan);
}

void CompiledModel::save(bool has_one_plan) {
  if (has_one_plan) {
    const std::vector<ir::Value*> constants = optimized_.usual().graph.constants();
    for (const ir::Value* value : constants) value->constant()->drop_unused_prepacked();
    store_->save(optimized_.prepared(), artifact::Plans::One);
    release_originals(optimized_.usual().graph);
  } else {
    store_->save(optimized_.prepared(), artifact::Plans::Many);
  }
  if (std::string warning = store_->warning(); !warning.empty()) warnings_.push_back(std::move(warning));
}

template <class Body>
auto CompiledModel::naming_shapes(compiler::ShapeKey shapes, const Body& body) const {
  try {
    return body();
  } catch (...) {
    if (has_fixed_shapes_) throw;
    rethrow_blaming_input("with the input shapes " + compiler::join_shapes(shapes));
  }
}

const GraphExecutor& CompiledModel::executor_for(compiler::ShapeKey shapes) const {
  const compiler::OptimizedGraph* variant =
      naming_shapes(shapes, [&] { return &optimized_.for_shapes(shapes); });
  if (variant == &optimized_.usual()) return usual_;
  const std::scoped_lock lock(mutex_);
  return unguarded_ ? *unguarded_ : unguarded_.emplace(variant->graph, context_);
}

PlanPtr CompiledModel::class_plan_for(const SubgraphExecutor& whole, compiler::ShapeKey shapes) const {
  return naming_shapes(shapes, [&] { return whole.class_plan_for({shapes}); });
}

PlanPtr CompiledModel::exact_plan_for(const SubgraphExecutor& whole, compiler::ShapeKey shapes) const {
  return naming_shapes(shapes, [&] { return whole.exact_plan_for({shapes}); });
}

Preview CompiledModel::preview(compiler::ShapeKey shapes) const {
  const GraphExecutor& executor = executor_for(shapes);
  return naming_shapes(shapes, [&] { return executor.preview(shapes); });
}

void CompiledModel::for_each_subgraph(absl::FunctionRef<void(const SubgraphExecutor&)> visit) const {
  usual_.for_each_subgraph(visit);
  const std::scoped_lock lock(mutex_);
  if (unguarded_) unguarded_->for_each_subgraph(visit);
}

void CompiledModel::evict_plans_beyond(size_t arena_bytes) const {
  for_each_subgraph([&](const SubgraphExecutor& subgraph) {
    subgraph.evict_plans_beyond(arena_bytes);
    for (const ir::Value* value : subgraph.graph().constants()) value->constant()->drop_unused_prepacked();
  });
}

void CompiledModel::release_spares() const {
  for_each_subgraph([](const SubgraphExecutor& subgraph) { subgraph.release_spares(); });
}

}  // namespace graphopt::runtime
