#include <algorithm>
#include <unordered_set>

#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

// A result may be this much larger than the inputs; past that, computing it beats keeping it.
constexpr size_t kFreeGrowthBytes = size_t{1} << 20;
constexpr size_t kMaxGrowthFactor = 8;

bool is_known(const Value* value) { return value == nullptr || value->fact().is_known(); }

size_t total_bytes(std::span<Value* const> values) {
  size_t bytes = 0;
  for (const Value* value : values) bytes += value != nullptr ? value->type().byte_size() : 0;
  return bytes;
}

std::vector<Tensor> known_tensors(std::span<Value* const> values) {
  std::vector<Tensor> tensors;
  for (const Value* value : values)
    tensors.push_back(value != nullptr ? value->fact().known_tensor() : Tensor());
  return tensors;
}

Proposal fold(Match& match) {
  const Node& node = match.root();
  std::vector<Tensor> results;
  if (std::ranges::all_of(node.outputs(), is_known)) {
    results = known_tensors(node.outputs());
  } else if (!std::ranges::all_of(node.inputs(), is_known) || !node.is_static()) {
    return no_match();
  } else if (node.op().traits().view) {
    results = {node.input(0)->fact().known_tensor().reshaped(node.output()->type().shape())};
  } else if (total_bytes(node.outputs()) > kFreeGrowthBytes + kMaxGrowthFactor * total_bytes(node.inputs())) {
    return decline("its result is far larger than its inputs");
  } else {
    try {
      results = ir::evaluate(node.op(), known_tensors(node.inputs()), node.outputs().size());
    } catch (const Error& error) {
      return decline("{}", error.what());  // The run reports it, as it would with this pass off.
    }
  }
  std::vector<Value*> constants;
  constants.reserve(results.size());
  for (Tensor& result : results) constants.push_back(match.constant(std::move(result)));
  return constants;
}

/// The nodes whose results some shape rule reads, directly or not, and that inference could not follow.
std::unordered_set<const Node*> nodes_deciding_shapes(ir::Graph& graph) {
  std::unordered_set<const Node*> deciding;
  for (const Node* node = graph.last(); node != nullptr; node = graph.before(*node)) {
    const bool all_matter = deciding.contains(node) && !node->op().traits().reads_shape_only;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      const bool matters = all_matter || node->op().signature().input(i).decides_shape;
      if (matters && !is_known(node->input(i))) deciding.insert(node->input(i)->producer());
    }
  }
  return deciding;
}

}  // namespace

void fold_constants(PassRun& run) { apply_rules(run, {&fold}); }

void settle_shapes(PassRun& run) {
  const auto deciding = nodes_deciding_shapes(run.graph);
  apply_rules(run,
              {[&](Match& match) { return deciding.contains(&match.root()) ? fold(match) : no_match(); }});
}

}  // namespace graphopt::passes
