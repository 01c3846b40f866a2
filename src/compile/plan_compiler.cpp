#include "compile/plan_compiler.h"

#include "base/stopwatch.h"
#include "compile/buffer_aliasing.h"
#include "compile/memory_planner.h"
#include "passes/manager.h"
#include "platform/float_mode.h"
#include "platform/log.h"

namespace graphopt::compiler {

CompiledPlan compile_plan(const ir::Graph& optimized, const StaticInputs& inputs,
                          const SessionOptions& options, const target::Backend& backend,
                          Originals originals) {
  const ScopedFloatMode mode(FloatMode::standard());
  const Stopwatch total;
  SpecializedGraph specialized = specialize(optimized, inputs, options, backend);
  target::Plan plan = select_kernels(std::move(specialized.graph), backend, originals);

  // Users know these two as passes, though they rewrite the plan and not the graph.
  const auto run_memory_pass = [&](std::string_view name, absl::FunctionRef<size_t(bool)> body) {
    PassReport& report = specialized.passes[passes::pass_index(name)];
    const Stopwatch stopwatch;
    report.rewrites = body(report.enabled);
    if (report.enabled) report.milliseconds = stopwatch.milliseconds();
  };
  run_memory_pass("ConcatInPlace", [&](bool enabled) { return enabled ? alias_buffers(plan) : 0; });
  run_memory_pass("MemoryReuse",
                  [&](bool enabled) { return plan_memory(plan, backend.device_api(), enabled); });

  CompiledPlan compiled{backend.compile(std::move(plan)), std::move(specialized.passes),
                        std::move(specialized.unfused), std::move(specialized.tuning), total.milliseconds()};
  log_message(LogLevel::Info, [&] {
    return text("compiled a plan of {} steps for the shapes {} in {:.1f} ms", compiled.plan().steps.size(),
                join_shapes(inputs.shapes), compiled.milliseconds);
  });
  return compiled;
}

}  // namespace graphopt::compiler
