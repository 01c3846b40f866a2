#include "compile/specializer.h"

#include "ir/clone.h"
#include "passes/manager.h"

namespace graphopt::compiler {

SpecializedGraph specialize(const ir::Graph& optimized, const StaticInputs& inputs,
                            const SessionOptions& options, const target::Backend& backend) {
  std::vector<ir::Type> types;
  for (const Shape* shape : inputs.shapes)
    types.emplace_back(optimized.inputs()[types.size()]->type().element(), ir::to_dims(*shape));
  std::vector<ir::ConstantPtr> known(types.size());
  for (size_t i = 0; i < inputs.values.size(); ++i) {
    if (inputs.values[i]) known[i] = std::make_shared<const ir::Constant>(inputs.values[i].clone());
  }

  TuningReport tuning = backend.tune([&](const target::Backend& candidate) {
    SessionOptions silent = options;
    silent.dump = nullptr;
    ir::Graph trial = ir::clone(optimized, types, known);
    passes::PassManager(trial, silent, candidate).specialize();
    return trial;
  });

  ir::Graph graph = ir::clone(optimized, types, known);
  passes::PassManager manager(graph, options, backend);
  std::vector<UnfusedNode> unfused = manager.specialize();
  std::vector<PassReport> reports = std::move(manager).take_reports();
  return {std::move(graph), std::move(reports), std::move(unfused), std::move(tuning)};
}

}  // namespace graphopt::compiler
