#include <algorithm>

#include "ops/attention/attention.h"
#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "ops/data_movement/movement.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"
#include "target/backend.h"

// Once shapes are static, whatever cuts the heads out of a tensor, or puts them back, comes down to offsets
// and steps. So this needs no pattern, and works for any exporter.

namespace graphopt::passes {
namespace {

using ops::Attention;
using ops::ElementMap;

constexpr size_t kMostMoves = 8;

bool is_private(const Value* value) {
  return value->is_read_once() && value->producer()->outputs().size() == 1;
}

/// Where the elements of `result` lie, given those of its producer's input.
std::optional<ElementMap> follow(const ElementMap& input, const Value& result) {
  const Node& node = *result.producer();
  const Shape shape = result.type().shape();
  if (node.op().traits().view) return input.reshaped(shape);
  const size_t output = std::ranges::find(node.outputs(), &result) - node.outputs().begin();
  const auto map = static_cast<const ops::DataMovementOp&>(node.op()).index_map(
      node.input(0)->type().shape(), ir::Inputs(*ops::known_parameters(node)), output, shape);
  const auto moved = map ? input.mapped(*map) : std::nullopt;
  return moved ? moved->reshaped(shape) : std::nullopt;
}

bool only_moves(const Node* node) {
  return node != nullptr && node->input(0) != nullptr && node->input(0)->type().byte_size() > 0 &&
         (node->op().traits().view ||
          (dynamic_cast<const ops::DataMovementOp*>(&node->op()) != nullptr && ops::known_parameters(*node)));
}

/// Moves an operand back to the earliest tensor within which its matrices can be found. Returns whether that
/// saves a copy.
bool trace_operand(Match& match, Value*& operand, const Shape& batch, ops::MatrixBatch& matrices) {
  Values trail{operand};
  while (trail.size() <= kMostMoves && only_moves(trail.back()->producer()))
    trail.push_back(trail.back()->producer()->input(0));
  for (; trail.size() > 1; trail.pop_back()) {
    std::optional<ElementMap> map(trail.back()->type().shape());
    for (size_t i = trail.size() - 1; map && i-- > 0;) map = follow(*map, *trail[i]);
    auto found = map ? map->matrices(batch) : std::nullopt;
    if (!found) continue;
    matrices = *std::move(found);
    operand = trail.back();
    trail.pop_back();
    for (size_t i = 0; i < trail.size() && is_private(trail[i]); ++i) match.absorb(trail[i]);
    return std::ranges::any_of(trail,
                               [](const Value* value) { return !value->producer()->op().traits().view; });
  }
  return false;
}

Proposal in_place(Match& match, const Node& node, const Attention::Addressing& addressing, Values inputs,
                  const target::Backend& backend) {
  Attention attention = *node.op().as<Attention>();
  attention.set_addressing(addressing);
  Value* result = match.add(std::move(attention), std::move(inputs));
  return backend.supports_fused(*result->producer()) ? result : no_match();
}

Proposal read_in_place(Match& match, const target::Backend& backend) {
  const Node& node = match.root();
  auto addressing = node.op().as<Attention>()->is_in_place() ? std::nullopt : Attention::addressing_of(node);
  if (!addressing) return no_match();
  Values inputs(node.inputs().begin(), node.inputs().end());
  bool saves_a_copy = false;
  for (size_t i = 0; i < Attention::kMask; ++i)
    saves_a_copy |= trace_operand(match, inputs[i], addressing->batch, addressing->operands[i]);
  return saves_a_copy ? in_place(match, node, *addressing, std::move(inputs), backend) : no_match();
}

/// Attention, views, and the root, a Transpose.
Proposal write_in_place(Match& match, const target::Backend& backend) {
  const Node& transpose = match.root();
  const Node* node = match.absorb(transpose.input(0));
  for (size_t i = 0; i < kMostMoves && node != nullptr && node->op().traits().view; ++i)
    node = match.absorb(node->input(0));
  auto addressing =
      node != nullptr && node->op().is<Attention>() ? Attention::addressing_of(*node) : std::nullopt;
  if (!addressing) return no_match();
  Shape natural = addressing->batch;
  natural.insert(natural.end(), {addressing->result.rows, addressing->result.columns});
  if (ElementMap(natural).matrices(addressing->batch)->flattened() != addressing->result.flattened())
    return no_match();

  addressing->result_shape = transpose.output()->type().shape();
  const std::vector<size_t> order =
      transpose.op().as<ops::Transpose>()->order(addressing->result_shape.size());
  ops::IndexMap back(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis)
    back[order[axis]] = {axis, ops::first_integers(addressing->result_shape[axis])};
  const auto map = ElementMap(addressing->result_shape).mapped(back)->reshaped(natural);
  auto matrices = map ? map->matrices(addressing->batch) : std::nullopt;
  if (!matrices) return decline("the Transpose cuts through the rows or the columns of the result");
  addressing->result = *std::move(matrices);
  return in_place(match, *node, *addressing, {node->inputs().begin(), node->inputs().end()}, backend);
}

}  // namespace

void address_heads_in_place(PassRun& run) {
  if (!std::ranges::all_of(run.graph.nodes(), &Node::is_static)) return;
  apply_rules(
      run,
      {rule<Attention>("heads in", [&](Match& match) { return read_in_place(match, run.backend); }),
       rule<ops::Transpose>("heads out", [&](Match& match) { return write_in_place(match, run.backend); })});
}

}  // namespace graphopt::passes
