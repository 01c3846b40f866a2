#include "runtime/optimized_model.h"

#include <algorithm>
#include <map>

#include "ir/clone.h"
#include "passes/manager.h"

namespace graphopt::runtime {

OptimizedModel::OptimizedModel(ir::Graph imported, const SessionOptions& options,
                               const target::Backend& backend)
    : options_(options), backend_(backend) {
  if (!find_guards(imported).empty()) imported_ = ir::clone(imported);
  usual_ = optimize(std::move(imported));
  guards_ = find_guards(usual_.graph);  // Pinned dimensions need none.
  if (guards_.empty()) imported_.reset();
}

std::vector<OptimizedModel::Guard> OptimizedModel::find_guards(const ir::Graph& graph) {
  std::vector<Guard> guards;
  std::map<std::string, Axis> firsts;
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    const ir::Dims& dims = graph.inputs()[input]->dims();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].name().empty()) continue;
      const auto [first, is_new] = firsts.try_emplace(dims[axis].name(), Axis{input, axis});
      if (!is_new) guards.push_back({first->second, {input, axis}});
    }
  }
  return guards;
}

OptimizedGraph OptimizedModel::optimize(ir::Graph graph) const {
  passes::PassManager manager(graph, options_, backend_);
  manager.optimize();
  std::vector<PassReport> reports = std::move(manager).take_reports();
  return {std::move(graph), std::move(reports)};
}

const OptimizedGraph& OptimizedModel::for_shapes(ShapeKey shapes) const {
  const auto size = [&](Axis place) { return (*shapes[place.input])[place.axis]; };
  if (std::ranges::all_of(guards_,
                          [&](const Guard& guard) { return size(guard.first) == size(guard.again); })) {
    return usual_;
  }
  const std::scoped_lock lock(mutex_);
  if (!unguarded_) {
    std::vector<ir::Type> types;
    for (const ir::Value* input : imported_->inputs()) types.push_back(input->type());
    for (const auto& [first, again] : guards_) {
      ir::Dims dims = types[again.input].dims();
      dims[again.axis] = ir::Dim::unknown();
      types[again.input] = {types[again.input].element(), std::move(dims)};
    }
    unguarded_ = optimize(ir::clone(*imported_, types));
    imported_.reset();
  }
  return *unguarded_;
}

}  // namespace graphopt::runtime
