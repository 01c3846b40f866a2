#include "compile/plan_compiler.h"

#include "base/stopwatch.h"
#include "compile/batch_loop.h"
#include "compile/buffer_aliasing.h"
#include "compile/memory_planner.h"
#include "compile/step_groups.h"
#include "ir/assumptions.h"
#include "passes/pipeline.h"
#include "platform/float_mode.h"
#include "platform/log.h"

namespace graphopt::compiler {

CompiledPlan compile_plan(const ir::Graph& optimized, std::span<const ir::Fact> inputs,
                          const SessionOptions& options, const target::Backend& backend,
                          Originals originals) {
  const ScopedFloatMode mode(FloatMode::standard());
  const Stopwatch total;
  const ir::Assumptions assumptions;
  SpecializedGraph specialized = specialize(optimized, inputs, options, backend);
  target::Plan plan = select_kernels(std::move(specialized.graph), backend, originals);
  plan.sizes.guards = assumptions.guards();

  const auto alias = [&] {
    const size_t improved = alias_buffers(plan);
    return improved + alias_images(plan);
  };
  const auto assign_offsets = [&](bool reuses) {
    group_small_steps(plan);
    return plan_memory(plan, backend.device_api(), reuses);
  };
  passes::run_memory_stage({alias, assign_offsets}, specialized.passes);

  CompiledPlan compiled{backend.compile(std::move(plan)), std::move(specialized.passes),
                        std::move(specialized.unfused), std::move(specialized.tuning), total.milliseconds()};
  log_message(LogLevel::Info, [&] {
    return text("compiled a plan of {} steps for the shapes {} in {:.1f} ms", compiled.plan().steps.size(),
                join(inputs, ", ", [](const ir::Fact& input) { return to_string(input.type.dims()); }),
                compiled.milliseconds);
  });
  return compiled;
}

}  // namespace graphopt::compiler
