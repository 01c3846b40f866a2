#include "compile/specializer.h"

#include "compile/generic_facts.h"
#include "ir/clone.h"
#include "passes/manager.h"

namespace graphopt::compiler {
namespace {

SpecializedGraph specialize_untuned(const ir::Graph& optimized, std::span<const ir::Fact> inputs,
                                    const SessionOptions& options, const target::Backend& backend) {
  ir::Graph graph = ir::clone_with(optimized, inputs);
  const bool is_marked = backend.placement() != nullptr && mark_generic_facts(graph, optimized, inputs);
  passes::PassManager manager(graph, options, backend);
  std::vector<UnfusedNode> unfused = manager.specialize();
  std::vector<PassReport> reports = std::move(manager).take_reports();
  if (is_marked) complete_generic_facts(graph);
  return {std::move(graph), std::move(reports), std::move(unfused)};
}

}  // namespace

SpecializedGraph specialize(const ir::Graph& optimized, std::span<const ir::Fact> inputs,
                            const SessionOptions& options, const target::Backend& backend) {
  TuningReport tuning = backend.tune([&](const target::Backend& candidate) {
    SessionOptions silent = options;
    silent.dump = nullptr;
    return specialize_untuned(optimized, inputs, silent, candidate).graph;
  });
  SpecializedGraph specialized = specialize_untuned(optimized, inputs, options, backend);
  specialized.tuning = std::move(tuning);
  return specialized;
}

}  // namespace graphopt::compiler
