#include <algorithm>
#include <unordered_set>

#include "ir/dynamic_op.h"
#include "ops/data_movement/movement.h"
#include "ops/quantization/quantization.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

// A result may be this much larger than the inputs; past that, it is cheaper to compute it in each run.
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

bool is_computable_now(const Node& node) {
  const bool sizes_itself = dynamic_cast<const ir::SelfSizingOp*>(&node.op()) != nullptr;
  return std::ranges::all_of(node.inputs(), is_known) && !node.op().traits().is_impure &&
         (sizes_itself || (node.is_static() && dynamic_cast<const ir::ValueOp*>(&node.op()) == nullptr));
}

Proposal evaluate(Match& match) {
  const Node& node = match.root();
  std::vector<Tensor> results;
  if (std::ranges::all_of(node.outputs(), is_known)) {
    results = known_tensors(node.outputs());
  } else if (!is_computable_now(node)) {
    return no_match();
  } else if (node.op().traits().view) {
    results = {node.input(0)->fact().known_tensor().reshaped(node.output()->type().shape())};
  } else {
    results = ir::evaluate(node.op(), known_tensors(node.inputs()), node.outputs().size());
  }
  std::vector<Value*> constants;
  constants.reserve(results.size());
  for (Tensor& result : results) constants.push_back(match.constant(std::move(result)));
  return constants;
}

/// A weight that was only reshaped or transposed need not be kept beside the result.
void note_source(PassRun& run, const Node& node, const Value& result) {
  constexpr size_t kFewestBytes = 4096;
  const auto* transpose = node.op().as<ops::Transpose>();
  if (!node.op().traits().view && transpose == nullptr) return;
  const Value& input = *node.input(0);
  if (!input.constant() || input.type().byte_size() < kFewestBytes) return;
  if (transpose == nullptr) {
    run.constant_sources[input.constant()] = {
        result.constant(),
        [shape = input.type().shape()](const Tensor& made) { return made.reshaped(shape); }};
  } else if (input.type().rank() == 2) {  // Either order of two axes is its own inverse.
    run.constant_sources[input.constant()] = {result.constant(), [op = node.shared_op()](const Tensor& made) {
                                                return ir::evaluate(*op, std::vector{made}, 1)[0];
                                              }};
  }
}

Proposal fold(PassRun& run, Match& match) {
  const Node& node = match.root();
  if (is_computable_now(node) && node.is_static() &&
      total_bytes(node.outputs()) > kFreeGrowthBytes + kMaxGrowthFactor * total_bytes(node.inputs())) {
    return decline("its result is far larger than its inputs");
  }
  if (node.op().is<ops::DequantizeLinear>() && is_computable_now(node) && product(node.input(0)->dims()) != 1)
    return decline("it keeps weights quantized");
  try {
    Proposal folded = evaluate(match);
    if (!folded.replacements.empty()) note_source(run, node, *folded.replacements[0]);
    return folded;
  } catch (const Error& error) {
    return decline("{}", error.what());  // The run reports it, as it would with this pass off.
  }
}

/// Inlines the branch of an If whose condition is known.
Proposal take_branch(Match& match) {
  const Node& node = match.root();
  const auto* control = dynamic_cast<const ir::ControlOp*>(&node.op());
  const ir::Graph* body = control != nullptr ? control->certain_body(node.input_facts()) : nullptr;
  if (body == nullptr) return no_match();
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (body->outputs()[i].value->type().kind() != node.output(i)->type().kind())
      return decline("only the other branch gives an optional");
  }
  return match.add_copy_of(*body, node.inputs().last(body->inputs().size()));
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

void fold_constants(PassRun& run) {
  apply_rules(
      run, {rule("known result", std::bind_front(fold, std::ref(run))), rule("certain branch", take_branch)});
}

void fold_shapes(PassRun& run) {
  const auto deciding = nodes_deciding_shapes(run.graph);
  const auto fold_if_needed = [&](Match& match) {
    if (!deciding.contains(&match.root())) return no_match();
    return guarded([&] { return describe(match.root()); }, [&] { return evaluate(match); });
  };
  if (!deciding.empty()) apply_rules(run, {rule("size", fold_if_needed)});
}

}  // namespace graphopt::passes
