#include <algorithm>
#include <cfloat>
#include <ranges>
#include <unordered_set>

#include "ir/dynamic_op.h"
#include "ir/fused.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/math.h"
#include "ops/reduction/reductions.h"
#include "passes/common/constants.h"
#include "passes/common/retyping.h"
#include "passes/simplify/simplify.h"
#include "tensor/elements.h"

namespace graphopt::passes {
namespace {

using ir::Node;
using ir::Value;
using NodeSet = std::unordered_set<const Node*>;

ElementType tensor_element(const Value* value) {
  return value != nullptr && value->type().is_tensor() ? value->type().element() : ElementType::Undefined;
}

bool is_half(const Value* value) {
  return tensor_element(value) == ElementType::Float16 || tensor_element(value) == ElementType::BFloat16;
}

bool is_wide_float(const Value* value) { return is_floating(tensor_element(value)) && !is_half(value); }

bool is_upcast(const Node& node) {
  return node.op().is<ops::Cast>() && is_half(node.input(0)) && is_wide_float(node.output());
}

/// The data movement whose results only go on to the graph's outputs.
NodeSet final_movement(const ir::Graph& graph) {
  NodeSet nodes;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!node.op().traits().moves_data || !is_half(node.output())) continue;
    const auto is_only_moved = [&](const Value* value) {
      return std::ranges::all_of(value->uses(), [&](const ir::Use& use) { return nodes.contains(use.node); });
    };
    if (std::ranges::all_of(node.outputs(), is_only_moved)) nodes.insert(&node);
  }
  return nodes;
}

/// The Casts back to 16 bits, where the model itself has gone to a wider type for a few ops, as for a Softmax
/// or a norm. One that another Cast reads is there to round.
NodeSet closing_casts(const ir::Graph& graph) {
  NodeSet wide;
  NodeSet casts;
  const auto is_cast = [](const ir::Use& use) { return use.node->op().is<ops::Cast>(); };
  const auto is_in_wide = [&](const Value* value) {
    return is_wide_float(value) && wide.contains(value->producer());
  };
  for (const Node& node : graph.nodes()) {
    if (!is_upcast(node) && std::ranges::none_of(node.inputs(), is_in_wide)) continue;
    wide.insert(&node);
    if (node.op().is<ops::Cast>() && is_half(node.output()) &&
        !node.input(0)->producer()->op().is<ops::Cast>() && node.exactness != ir::Exactness::Full &&
        std::ranges::none_of(node.output()->uses(), is_cast))
      casts.insert(&node);
  }
  return casts;
}

/// Appends the producer of an input of the last node. Null unless its op is an Op, and nothing else reads it.
template <class Op>
const Op* follow(std::vector<const Node*>& chain, size_t input) {
  const Value* value = chain.back()->input(input);
  if (value->producer() == nullptr || !value->is_read_once()) return nullptr;
  return dynamic_cast<const Op*>(&chain.emplace_back(value->producer())->op());
}

/// The nodes of x / sqrt(mean(x^2) + epsilon) in float64, between Casts from and to float16. PyTorch exports
/// a norm so before opset 17. It has no cancellation, and float32 holds the square of any float16.
NodeSet float64_norms(const ir::Graph& graph) {
  NodeSet nodes;
  for (const Node& cast : graph.nodes()) {
    if (!cast.op().is<ops::Cast>() || tensor_element(cast.input(0)) != ElementType::Float64 ||
        tensor_element(cast.output()) != ElementType::Float16)
      continue;
    std::vector<const Node*> chain{&cast};
    if (follow<ops::Div>(chain, 0) == nullptr || follow<ops::Sqrt>(chain, 1) == nullptr ||
        follow<ops::Add>(chain, 0) == nullptr)
      continue;
    const Value* x = chain[1]->input(0);
    const double epsilon = scalar_beside(chain.back()->input(1), x).value_or(0);
    const auto* mean = follow<ops::Reduction>(chain, 0);
    if (epsilon < FLT_MIN || epsilon > 1 || mean == nullptr || mean->kind() != ops::Reduction::Kind::Mean ||
        follow<ops::Pow>(chain, 0) == nullptr || chain.back()->input(0) != x ||
        scalar_beside(chain.back()->input(1), x) != 2 || x->producer() == nullptr ||
        !is_upcast(*x->producer()) || tensor_element(x->producer()->input(0)) != ElementType::Float16)
      continue;
    nodes.insert(chain.begin() + 1, chain.end());
  }
  return nodes;
}

bool can_be_widened(const Node& node, const Retyping& widening) {
  if (node.op().is<ir::Fused>()) return false;  // It is defined to round after each step.
  // Rounding neither makes nor removes a NaN.
  if (node.op().is<ops::Cast, ops::IsNaN>() || node.op().traits().reads_shape_only)
    return !is_half(node.output()) && widening.is_cast_back(node.input(0));
  if (dynamic_cast<const ir::DynamicOp*>(&node.op()) != nullptr ||
      std::ranges::none_of(node.outputs(), is_half))
    return false;
  // An attribute may name the type, as BitCast's does.
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (is_half(node.output(i)) && node.op().result_type(i, ElementType::Float32) != ElementType::Float32)
      return false;
  }
  return true;
}

}  // namespace

// Only the edges of the model, and its own Casts other than closing ones, still round.
void widen_half_floats(PassRun& run) {
  if (std::ranges::none_of(run.graph.nodes(),
                           [](const Node& node) { return std::ranges::any_of(node.inputs(), is_half); }))
    return;
  const NodeSet movement = final_movement(run.graph);
  const NodeSet casts = closing_casts(run.graph);
  const NodeSet norms = float64_norms(run.graph);
  Retyping::apply(run, ElementType::Float32, [&](Retyping& widening, Node& node) {
    const auto is_widened = [&](const Value* input) {
      return input != nullptr && widening.is_cast_back(input);
    };
    if (casts.contains(&node)) {
      if (widening.is_cast_back(node.input(0)) || tensor_element(node.input(0)) == ElementType::Float32)
        widening.let_readers_skip(node);
    } else if (norms.contains(&node)) {
      widening.retype(node, [&](size_t input) { return is_wide_float(node.input(input)); });
    } else if (std::ranges::any_of(node.inputs(), is_half) && can_be_widened(node, widening) &&
               (!movement.contains(&node) || std::ranges::any_of(node.inputs(), is_widened))) {
      widening.retype(node, [&](size_t input) { return is_half(node.input(input)); });
    }
  });
}

}  // namespace graphopt::passes
