#include "tools/common/run_passes.h"

#include <algorithm>

#include "compile/partitioner.h"
#include "ir/clone.h"
#include "passes/manager.h"

namespace graphopt::tools {
namespace {

/// Nothing unless all shapes are known, and dimensions of one name are equal, as the passes assumed.
std::optional<std::vector<ir::Type>> static_inputs(const ir::Graph& graph, const InputShapes& shapes) {
  const compiler::Interface interface(graph);
  const std::vector<const Shape*> ordered = interface.bind(shapes);
  if (std::ranges::count(ordered, nullptr) > 0 || !compiler::passes_guards(graph, ordered))
    return std::nullopt;
  std::vector<ir::Type> types;
  for (const ir::Value* input : graph.inputs())
    types.emplace_back(input->type().element(), ir::to_dims(*ordered[types.size()]));
  return types;
}

}  // namespace

PassedGraph run_passes(const ir::Graph& imported, SessionOptions options, const target::Backend& backend,
                       const InputShapes& shapes, const PassObserver& observer) {
  PassedGraph passed{ir::clone(imported)};
  options.dump = nullptr;
  if (observer)
    options.dump = [&](const std::string& pass, const std::string& /*text*/) {
      observer(pass, passed.graph);
    };
  const auto manage = [&](const auto& work) {
    passes::PassManager manager(passed.graph, options, backend);
    std::invoke(work, manager);
    for (const PassReport& report : std::move(manager).take_reports()) {
      if (report.rewrites > 0) passed.active.insert(report.name);
    }
  };
  manage([](passes::PassManager& manager) { manager.optimize(); });
  const auto types =
      compiler::fits_one_plan(passed.graph) ? static_inputs(passed.graph, shapes) : std::nullopt;
  if (!types) return passed;
  passed.graph = ir::clone(passed.graph, *types);
  manage(&passes::PassManager::specialize);
  passed.is_specialized = true;
  return passed;
}

}  // namespace graphopt::tools
