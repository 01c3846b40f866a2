#include <algorithm>

#include "ops/attention/attention.h"
#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "ops/data_movement/movement.h"
#include "passes/common/views.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"
#include "target/backend.h"

// Whatever cuts the heads out of a tensor, or puts them back, comes down to offsets and steps. So this needs
// no pattern, and works for any exporter. With static shapes they are numbers, in any order. With free sizes
// they are strided views.

namespace graphopt::passes {
namespace {

using ops::Attention;
using ops::ElementMap;
using ops::StridedView;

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
  return node != nullptr && node->input(0) != nullptr && node->input(0)->type().has_rank() &&
         !node->input(0)->type().is_empty() &&
         (node->op().traits().view || dynamic_cast<const ops::DataMovementOp*>(&node->op()) != nullptr);
}

bool only_moves_statically(const Node* node) {
  return only_moves(node) && node->input(0)->type().is_static() &&
         (node->op().traits().view || ops::known_parameters(*node));
}

/// The operand, and the values that it was made from, the earliest last.
Values trail_of(Value* operand, bool (*may_cross)(const Node*)) {
  Values trail{operand};
  while (trail.size() <= kMostMoves && may_cross(trail.back()->producer()))
    trail.push_back(trail.back()->producer()->input(0));
  return trail;
}

/// Makes the trail's earliest value the operand. Returns whether that saves a copy.
bool skip_to_end(Match& match, Values trail, Value*& operand) {
  operand = trail.back();
  trail.pop_back();
  for (size_t i = 0; i < trail.size() && is_private(trail[i]); ++i) match.absorb(trail[i]);
  return std::ranges::any_of(trail,
                             [](const Value* value) { return !value->producer()->op().traits().view; });
}

/// Moves an operand back to the earliest tensor within which its matrices can be found. Returns whether that
/// saves a copy.
bool trace_operand(Match& match, Value*& operand, const Shape& batch, ops::MatrixBatch& matrices) {
  for (Values trail = trail_of(operand, only_moves_statically); trail.size() > 1; trail.pop_back()) {
    std::optional<ElementMap> map(trail.back()->type().shape());
    for (size_t i = trail.size() - 1; map && i-- > 0;) map = follow(*map, *trail[i]);
    auto found = map ? map->matrices(batch) : std::nullopt;
    if (!found) continue;
    matrices = *std::move(found);
    return skip_to_end(match, trail, operand);
  }
  return false;
}

/// The same for free sizes.
bool trace_view(Match& match, Value*& operand, Attention& attention, size_t index) {
  for (Values trail = trail_of(operand, only_moves); trail.size() > 1; trail.pop_back()) {
    const ir::Dims& source = trail.back()->dims();
    std::optional<StridedView> view(source);
    for (size_t i = trail.size() - 1; view && i-- > 0;) view = follow_view(*view, source, *trail[i]);
    const size_t rank = operand->type().rank();
    if (!view || !view->is_even(rank - 2, source) || !view->is_even(rank - 1, source)) continue;
    attention.set_operand_view(index, *view);
    return skip_to_end(match, trail, operand);
  }
  return false;
}

Proposal if_supported(Match& match, Attention attention, Values inputs, const target::Backend& backend) {
  Value* result = match.add(std::move(attention), std::move(inputs));
  return backend.supports_fused(*result->producer()) ? result : no_match();
}

Proposal in_place(Match& match, const Node& node, const Attention::Addressing& addressing, Values inputs,
                  const target::Backend& backend) {
  Attention attention = *node.op().as<Attention>();
  attention.set_addressing(addressing);
  return if_supported(match, std::move(attention), std::move(inputs), backend);
}

bool takes_views(const Node& node) {
  return node.output()->type().has_rank() && node.op().as<Attention>()->may_have_geometry(node.input_facts());
}

Proposal read_views(Match& match, const target::Backend& backend) {
  const Node& node = match.root();
  Attention attention = *node.op().as<Attention>();
  if (attention.has_operand_views() || !takes_views(node)) return no_match();
  Values inputs = ir::to_values(node.inputs());
  bool saves_a_copy = false;
  for (size_t i = 0; i < Attention::kMask; ++i) saves_a_copy |= trace_view(match, inputs[i], attention, i);
  return saves_a_copy ? if_supported(match, std::move(attention), std::move(inputs), backend) : no_match();
}

Proposal read_in_place(Match& match, const target::Backend& backend) {
  const Node& node = match.root();
  if (!node.is_static()) return read_views(match, backend);
  const Attention& op = *node.op().as<Attention>();
  auto addressing =
      op.is_in_place() || op.has_operand_views() ? std::nullopt : Attention::addressing_of(node);
  if (!addressing) return no_match();
  Values inputs(node.inputs().begin(), node.inputs().end());
  bool saves_a_copy = false;
  for (size_t i = 0; i < Attention::kMask; ++i)
    saves_a_copy |= trace_operand(match, inputs[i], addressing->batch, addressing->operands[i]);
  return saves_a_copy ? in_place(match, node, *addressing, std::move(inputs), backend) : no_match();
}

constexpr std::string_view kCutsResult = "the Transpose cuts through the rows or the columns of the result";

/// `trail` leads back from the root's result to the node's.
Proposal write_view(Match& match, const Node& node, std::span<const Value* const> trail,
                    const target::Backend& backend) {
  Attention attention = *node.op().as<Attention>();
  if (attention.has_result_view() || !takes_views(node)) return no_match();
  const ir::Dims& result = node.output()->dims();
  std::optional<StridedView> view(result);
  for (size_t i = trail.size() - 1; view && i-- > 0;) view = follow_view(*view, result, *trail[i]);
  if (!view) return decline("a Reshape of the result does not hold for all sizes");
  std::vector<int> loops(result.size());
  for (const StridedView::Axis& axis : view->axes()) {
    for (const StridedView::Loop& loop : axis) ++loops[loop.axis];
  }
  if (loops.rbegin()[1] > 1 || loops.back() > 1) return decline("{}", kCutsResult);
  attention.set_result_view(*view);
  return if_supported(match, std::move(attention), ir::to_values(node.inputs()), backend);
}

/// Attention, views, and the root, a Transpose.
Proposal write_in_place(Match& match, const target::Backend& backend) {
  const Node& transpose = match.root();
  SmallVector<const Value*, 4> trail{transpose.output(), transpose.input(0)};
  const Node* node = match.absorb(trail.back());
  for (size_t i = 0; i < kMostMoves && node != nullptr && node->op().traits().view; ++i)
    node = match.absorb(trail.emplace_back(node->input(0)));
  if (node == nullptr || !node->op().is<Attention>()) return no_match();
  if (!node->is_static() || !transpose.is_static()) return write_view(match, *node, trail, backend);
  auto addressing = Attention::addressing_of(*node);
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
  if (!matrices) return decline("{}", kCutsResult);
  addressing->result = *std::move(matrices);
  return in_place(match, *node, *addressing, {node->inputs().begin(), node->inputs().end()}, backend);
}

}  // namespace

void address_heads_in_place(PassRun& run) {
  apply_rules(
      run,
      {rule<Attention>("heads in", [&](Match& match) { return read_in_place(match, run.backend); }),
       rule<ops::Transpose>("heads out", [&](Match& match) { return write_in_place(match, run.backend); })});
}

}  // namespace graphopt::passes
