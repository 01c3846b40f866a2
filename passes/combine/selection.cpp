#include <algorithm>
#include <ranges>

#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/data_movement/slicing.h"
#include "ops/matmul/matmul.h"
#include "ops/normalization/normalization.h"
#include "ops/registry.h"
#include "passes/combine/combine.h"
#include "passes/common/constants.h"
#include "passes/rewrite.h"

// A classifier reads one token of a transformer's last layer, and a decoder the last token's logits. The
// Gather or Slice that picks those rows moves ahead of the layers that treat each row apart.

namespace graphopt::passes {
namespace {

/// What a Gather or a Slice keeps of one axis.
struct RowSelection {
  size_t back;  ///< The axis, counted so that the last is 1.
  ir::Dim rows;

  static std::optional<RowSelection> of(const Node& node) {
    const ir::Type& all = node.input(0)->type();
    if (!all.has_rank() || !node.output()->type().has_rank()) return std::nullopt;
    const auto* gather = node.op().as<ops::Gather>();
    const auto axes = gather != nullptr ? ir::Ints{gather->axis} : known_ints(node.input(3));
    const size_t rank = node.output()->type().rank();
    if (!axes || axes->size() != 1 || rank > all.rank()) return std::nullopt;
    const size_t axis = ops::resolve_axis(axes->front(), all.rank());
    const ir::Dim kept = rank < all.rank() ? 1 : node.output()->dims()[axis];
    if (axis + 1 == all.rank() || all.dims()[axis] == 1 ||
        !(kept == 1 || all.dims()[axis].differs_from(kept)) ||
        2 * kept.typical() > std::max<int64_t>(all.dims()[axis].typical(), kept == 1 ? 2 : 0))
      return std::nullopt;
    return RowSelection{all.rank() - axis, all.dims()[axis]};
  }

  bool has_rows(const Value* value) const {
    return value != nullptr && value->type().rank() >= back && *(value->dims().end() - back) == rows;
  }

  bool is_shared_by_rows(const Value* value) const {
    return value == nullptr ||
           (value->type().has_rank() && (value->type().rank() < back || *(value->dims().end() - back) == 1));
  }

  bool keeps_rows_apart(const ir::Op& op, size_t rank) const {
    const auto normalizes_a_row = [&](int64_t axis) { return rank - ops::resolve_axis(axis, rank) < back; };
    if (const auto* norm = op.as<ops::LayerNormalization>()) return normalizes_a_row(norm->axis);
    if (const auto* norm = op.as<ops::RmsNormalization>()) return normalizes_a_row(norm->axis);
    return op.traits().elementwise && !op.traits().quantized && !op.traits().is_impure;
  }

  bool can_pass(const Node& node) const {
    if (node.outputs().size() != 1 || !has_rows(node.output()) || node.output()->is_output()) return false;
    const size_t rank = node.output()->type().rank();
    const bool multiplies = is_gemm(node);
    if (multiplies ? node.input(1)->type().rank() != 2 || !has_rows(node.input(0)) ||
                         node.input(0)->type().rank() != rank
                   : node.op().is<ir::Fused>() && node.input(0)->type().rank() != rank)
      return false;
    for (size_t i = multiplies ? 2 : 0; i < node.inputs().size(); ++i) {
      if (!has_rows(node.input(i)) && !is_shared_by_rows(node.input(i))) return false;
    }
    return (multiplies || keeps_rows_apart(main_op(node.op()), rank)) &&
           std::ranges::all_of(epilogue_of(node.op()),
                               [&](const auto& step) { return keeps_rows_apart(*step.op, rank); });
  }

  /// Whether the node needs only the selected rows of that input.
  bool narrows(const Node& node, size_t input) const {
    return has_rows(node.input(input)) && (input != 1 || !is_gemm(node));
  }

  static bool is_gemm(const Node& node) { return main_op(node.op()).is<ops::MatMul>(); }
};

/// The nodes before the root of which only the selected rows are read, readers first.
std::vector<const Node*> nodes_that_serve_only(const Node& root, const RowSelection& selection) {
  constexpr size_t kMostNodes = 64;
  std::vector<const Node*> nodes;
  ir::ValueMap<size_t> narrow_uses;
  const auto note_use = [&](const Value* value) {
    const Node* producer = value->producer();
    if (++narrow_uses[value] == value->uses().size() && producer != nullptr && nodes.size() < kMostNodes &&
        selection.can_pass(*producer))
      nodes.push_back(producer);
  };
  note_use(root.input(0));
  for (size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    const Node& node = *nodes[next];
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (selection.narrows(node, i)) note_use(node.input(i));
    }
  }
  return nodes;
}

Proposal select_early(Match& match) {
  const Node& root = match.root();
  const auto selection = RowSelection::of(root);
  if (!selection) return no_match();
  const std::vector<const Node*> nodes = nodes_that_serve_only(root, *selection);
  if (std::ranges::none_of(nodes, [](const Node* node) { return RowSelection::is_gemm(*node); }))
    return no_match();

  // The axis stays until the end, so that all operands still broadcast.
  const int64_t axis = -static_cast<int64_t>(selection->back);
  const bool drops_axis = root.output()->type().rank() < root.input(0)->type().rank();
  Value* indices =
      drops_axis ? match.add(ops::named("Unsqueeze"), {root.input(1), match.list({0})}) : root.input(1);
  ir::ValueMap<Value*> narrowed;
  const auto narrow = [&](Value* value) {
    Value*& known = narrowed[value];
    if (known != nullptr) return known;
    if (root.op().is<ops::Gather>())
      return known = match.add(ops::named("Gather", {{"axis", axis}}), {value, indices});
    return known = match.add(ops::Slice(),
                             {value, root.input(1), root.input(2), match.list({axis}), root.input(4)});
  };
  for (const Node* node : std::views::reverse(nodes)) {
    Values inputs = ir::to_values(node->inputs());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (selection->narrows(*node, i)) inputs[i] = narrow(inputs[i]);
    }
    Node& copy = match.add_node(node->shared_op(), std::move(inputs), 1);
    copy.exactness = node->exactness;
    copy.origins = node->origins;
    narrowed[node->output()] = copy.output();
  }
  Value* result = narrowed.at(root.input(0));
  // The driver gives the last new node the root's name, which must not replace a layer's.
  return drops_axis ? match.add(ops::named("Squeeze"), {result, match.list({axis})})
                    : match.add(ops::named("Identity"), {result});
}

}  // namespace

void select_rows_early(PassRun& run) {
  apply_rules(run, {rule<ops::Gather, ops::Slice>("rows", select_early)});
}

}  // namespace graphopt::passes
