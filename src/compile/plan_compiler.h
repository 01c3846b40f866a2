#pragma once

#include <memory>
#include <vector>

#include "compile/kernel_selection.h"
#include "compile/specializer.h"
#include "target/executable.h"

namespace graphopt::compiler {

/// An executable, with the reports of how it was compiled.
struct CompiledPlan {
  const target::Plan& plan() const { return executable->plan(); }

  std::unique_ptr<const target::Executable> executable;
  std::vector<PassReport> passes;
  std::vector<UnfusedNode> unfused;
  TuningReport tuning;
  double milliseconds = 0;
};

/// All that is done once for each class of sizes: specialize the graph, select kernels, alias buffers,
/// plan memory, and have the backend make an executable.
CompiledPlan compile_plan(const ir::Graph& optimized, std::span<const ir::Fact> inputs,
                          const SessionOptions& options, const target::Backend& backend, Originals originals);

}  // namespace graphopt::compiler
