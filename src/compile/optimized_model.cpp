#include "compile/optimized_model.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/fail.h"
#include "ir/clone.h"
#include "passes/manager.h"
#include "passes/quantize/quantize.h"
#include "platform/float_mode.h"

namespace graphopt::compiler {
namespace {

void check_free_dimensions(const ir::Graph& graph, const SessionOptions& options) {
  std::set<std::string> names;
  for (const ir::Value* input : graph.inputs()) {
    for (const ir::Dim& dim : input->dims()) names.insert(dim.name());
  }
  names.erase("");
  for (const auto& [name, size] : options.free_dimensions) {
    if (size < 0)
      fail(ErrorCode::InvalidArgument, "the dimension {} cannot have the size {}", quote(name), size);
    if (!names.contains(name)) {
      fail(ErrorCode::InvalidArgument, "no input has a free dimension {}; the named ones are: {}",
           quote(name), names.empty() ? "none" : join(names, ", ", quote));
    }
  }
}

std::vector<Guard> find_guards(const ir::Graph& graph) {
  std::vector<Guard> guards;
  std::map<std::string, Guard::Axis> firsts;
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    const ir::Dims& dims = graph.inputs()[input]->dims();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].name().empty()) continue;
      const auto [first, is_new] = firsts.try_emplace(dims[axis].name(), Guard::Axis{input, axis});
      if (!is_new) guards.push_back({first->second, {input, axis}});
    }
  }
  return guards;
}

bool all_hold(const std::vector<Guard>& guards, ShapeKey shapes) {
  const auto size = [&](Guard::Axis place) { return (*shapes[place.input])[place.axis]; };
  return std::ranges::all_of(guards,
                             [&](const Guard& guard) { return size(guard.first) == size(guard.again); });
}

/// Empty unless the constant lives on within another.
ir::Constant::Source source_of(const ir::ConstantPtr& constant, const passes::ConstantSources& sources) {
  std::vector<std::function<Tensor(const Tensor&)>> steps;
  for (auto found = sources.find(constant); found != sources.end();
       found = sources.find(found->second.from)) {
    steps.push_back(found->second.recover);
    if (const ir::ConstantPtr from = found->second.from.lock()) {
      return [from, steps] {
        Tensor tensor = from->tensor();
        for (const auto& recover : std::views::reverse(steps)) tensor = recover(tensor);
        return tensor;
      };
    }
  }
  return {};
}

/// Leaves a graph that is seldom needed no copy of its own of a weight that lives on within another.
void make_on_demand(ir::Graph& graph, const passes::ConstantSources& sources) {
  for (ir::Value* value : graph.constants()) {
    if (const ir::Constant::Source source = source_of(value->constant(), sources)) {
      graph.replace_uses(
          value,
          graph.add_constant(std::make_shared<const ir::Constant>(value->type(), source), value->name));
    }
  }
}

/// `kept` is a copy of the graph that outlives the passes, if there is one.
OptimizedGraph optimize(ir::Graph graph, const SessionOptions& options, const target::Backend& backend,
                        ir::Graph* kept = nullptr) {
  passes::PassManager manager(graph, options, backend);
  manager.optimize();
  if (kept != nullptr) make_on_demand(*kept, manager.constant_sources());
  std::vector<PassReport> reports = std::move(manager).take_reports();
  return {std::move(graph), std::move(reports)};
}

}  // namespace

std::map<std::string, size_t> count_ops(const ir::Graph& graph) {
  std::map<std::string, size_t> counts;
  graph.for_each_graph([&](const ir::Graph& part) {
    for (const ir::Node& node : part.nodes()) ++counts[std::string(node.op().name())];
  });
  return counts;
}

PreparedModel prepare_model(ir::Graph imported, const SessionOptions& options,
                            const target::Backend& backend) {
  check_free_dimensions(imported, options);
  const ScopedFloatMode mode(FloatMode::standard());
  PreparedModel model{{.ops_before = count_ops(imported)}};
  model.summary.warnings = passes::quantization_warnings(imported, options, backend);
  std::set<const ir::Constant*> counted;
  imported.for_each_graph([&](const ir::Graph& part) {
    for (const ir::Value* value : part.constants()) {
      if (counted.insert(value->constant().get()).second)
        model.summary.weight_bytes += value->type().byte_size();
    }
  });
  if (!find_guards(imported).empty()) model.imported = ir::clone(imported);
  model.usual = optimize(std::move(imported), options, backend, model.imported ? &*model.imported : nullptr);
  if (find_guards(model.usual.graph).empty()) model.imported.reset();  // Pinned dimensions need none.
  return model;
}

bool passes_guards(const ir::Graph& graph, ShapeKey shapes) { return all_hold(find_guards(graph), shapes); }

OptimizedModel::OptimizedModel(PreparedModel prepared, const SessionOptions& options,
                               const target::Backend& backend)
    : options_(options),
      backend_(backend),
      prepared_(std::move(prepared)),
      guards_(find_guards(usual().graph)) {}

const OptimizedGraph& OptimizedModel::for_shapes(ShapeKey shapes) const {
  if (all_hold(guards_, shapes)) return usual();
  const std::scoped_lock lock(mutex_);
  if (!unguarded_) {
    std::vector<ir::Type> types;
    for (const ir::Value* input : prepared_.imported->inputs()) types.push_back(input->type());
    for (const auto& [first, again] : guards_) {
      ir::Dims dims = types[again.input].dims();
      dims[again.axis] = ir::Dim::unknown();
      types[again.input] = {types[again.input].element(), std::move(dims)};
    }
    unguarded_ = optimize(ir::clone(*prepared_.imported, types), options_, backend_);
  }
  return *unguarded_;
}

}  // namespace graphopt::compiler
