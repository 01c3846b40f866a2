#include "passes/simplify/simplify.h"

namespace graphopt::passes {

void override_free_dimensions(PassRun& run) {
  const auto& sizes = run.options.free_dimensions;
  for (ir::Value* input : run.graph.inputs()) {
    ir::Dims dims = input->dims();
    for (ir::Dim& dim : dims) {
      const auto found = sizes.find(dim.name());
      if (found == sizes.end() || found->first.empty()) continue;
      dim = found->second;
      ++run.rewrites;
    }
    if (dims == input->dims()) continue;
    ir::check_dims(dims);
    ir::Graph::set_input_type(*input, {input->type().element(), std::move(dims)});
  }
  if (run.rewrites == 0) return;
  for (ir::Node* node = run.graph.first(); node != nullptr; node = run.graph.after(*node))
    ir::Graph::refine(*node);
}

}  // namespace graphopt::passes
