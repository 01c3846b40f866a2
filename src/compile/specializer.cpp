#include "compile/specializer.h"

#include "ir/clone.h"
#include "passes/manager.h"

namespace graphopt::compiler {

SpecializedGraph specialize(const ir::Graph& optimized, std::span<const ir::Fact> inputs,
                            const SessionOptions& options, const target::Backend& backend) {
  TuningReport tuning = backend.tune([&](const target::Backend& candidate) {
    SessionOptions silent = options;
    silent.dump = nullptr;
    ir::Graph trial = ir::clone_with(optimized, inputs);
    passes::PassManager(trial, silent, candidate).specialize();
    return trial;
  });

  ir::Graph graph = ir::clone_with(optimized, inputs);
  passes::PassManager manager(graph, options, backend);
  std::vector<UnfusedNode> unfused = manager.specialize();
  std::vector<PassReport> reports = std::move(manager).take_reports();
  return {std::move(graph), std::move(reports), std::move(unfused), std::move(tuning)};
}

}  // namespace graphopt::compiler
