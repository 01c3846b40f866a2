#include "ops/normalization/group_norm.h"

#include <algorithm>

#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"
#include "passes/common/fusion.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"
#include "target/backend.h"

// Instance and group norms are imported, and exported by PyTorch, as a LayerNormalization over all axes of
// [batch, groups, ...] but the first two.

namespace graphopt::passes {
namespace {

/// `norm` as a GroupNorm of `image`, which is its input or the same elements under another shape.
Proposal as_group_norm(Match& match, const Node& norm, Value* image) {
  const auto& layer = *norm.op().as<ops::LayerNormalization>();
  const ir::Dims& grouped = norm.input(0)->dims();
  if (grouped.size() < 3 || image->type().rank() < 3 || ops::resolve_axis(layer.axis, grouped.size()) != 2 ||
      norm.outputs().size() > 1 || image->type().is_empty())
    return no_match();
  if (image->dims()[0] != grouped[0] || !grouped[1].is_static() || !image->dims()[1].exact_divide(grouped[1]))
    return no_match();
  ir::Dims column(grouped.size(), 1);
  column[1] = grouped[1];
  const auto is_per_group = [&](const Value* parameter) {
    return parameter == nullptr ||
           (parameter->type().has_rank() && ops::broadcasts_into(parameter->dims(), column));
  };
  if (!std::ranges::all_of(norm.inputs().subspan(1), is_per_group)) return no_match();
  ops::GroupNorm op;
  op.groups = grouped[1].value();
  op.epsilon = layer.epsilon;
  return match.add(op, {image, norm.input(1), norm.input(2)});
}

Proposal between_reshapes(Match& match) {
  const Node& root = match.root();
  const Node* norm = root.op().traits().view ? match.absorb<ops::LayerNormalization>(root.input(0)) : nullptr;
  const Node* grouping = norm != nullptr ? Match::producer(norm->input(0)) : nullptr;
  if (grouping == nullptr || !grouping->op().traits().view ||
      !grouping->input(0)->type().same_dims(root.output()->type()))
    return no_match();
  return as_group_norm(match, *norm, grouping->input(0));
}

Proposal instance_norm(Match& match) {
  const Node& root = match.root();
  // This is a transformer's norm without parameters, whose rows are tokens.
  if (root.input(0)->type().rank() == 3 && root.input(1)->type().rank() < 2) return no_match();
  return as_group_norm(match, root, root.input(0));
}

Proposal after_group_norm(Match& match) {
  const Node& root = match.root();
  if (!main_op(root.op()).traits().elementwise || ir::has_chained_op(root.op())) return no_match();
  for (const Value* input : main_inputs(root)) {
    const Node* norm = input != nullptr ? Match::producer(input) : nullptr;
    if (norm != nullptr && main_op(norm->op()).is<ops::GroupNorm>() && input->is_read_once() &&
        input->type() == root.output()->type() && std::ranges::all_of(root.inputs(), [&](const Value* other) {
          return other == nullptr || other->type().element() == input->type().element();
        }))
      return append_root(match, *match.absorb(input));
  }
  return no_match();
}

}  // namespace

void fuse_group_norm(PassRun& run) {
  const auto if_supported = [&](Proposal (*propose)(Match&)) {
    return [&run, propose](Match& match) {
      Proposal proposal = propose(match);
      const bool is_supported =
          !proposal.replacements.empty() && run.backend.supports_fused(*proposal.replacements[0]->producer());
      return is_supported ? proposal : no_match();
    };
  };
  apply_rules(run, {rule("groups", if_supported(between_reshapes))});
  apply_rules(run, {rule<ops::LayerNormalization>("instances", if_supported(instance_norm)),
                    rule("epilogue", if_supported(after_group_norm))});
}

}  // namespace graphopt::passes
