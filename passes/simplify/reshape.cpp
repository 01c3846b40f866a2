#include <algorithm>
#include <optional>

#include "ops/shape/shapes.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

bool is_reshaping(const Node& node) { return node.op().traits().view && !node.op().traits().elementwise; }

bool infers_axis(const Node& node, size_t axis) {
  if (!node.op().is<ops::Reshape>()) return false;
  const auto& target = node.input(1)->fact().contents;
  return target && (*target)[axis] == -1;
}

/// A computed size that is 0 at run time copies the input's dimension. The Reshape then usually fails, but
/// with a -1 it succeeds, and gives a shape that differs from its inferred type.
bool may_copy_by_accident(const Node& node) {
  const auto* reshape = node.op().as<ops::Reshape>();
  if (reshape == nullptr || reshape->allow_zero) return false;
  const ir::Dims target = node.input(1)->fact().contents.value_or(ir::Dims{});
  const ir::Dims& input = node.input(0)->dims();
  if (std::ranges::count(target, ir::Dim(-1)) == 0) return false;
  for (size_t axis = 0; axis < std::min(target.size(), input.size()); ++axis) {
    if (!target[axis].is_static() && !target[axis].at_least(1) && target[axis] != input[axis]) return true;
  }
  return false;
}

/// Reshapes `source` to the root's shape with a constant target, in which a free dimension is either a 0,
/// which copies, or the one -1.
Proposal reshape_with_constant(Match& match, Value* source) {
  const ir::Type& result = match.root().output()->type();
  if (!result.has_rank()) return decline("the rank of its result is unknown");
  if (result.is_static()) {
    const bool is_empty = product(result.dims()) == 0;
    return match.add(ops::Reshape(is_empty), {source, match.constant(make_list(result.shape()))});
  }

  ir::Ints target;
  std::optional<size_t> inferred;
  for (const ir::Dim& dim : result.dims()) {
    const size_t axis = target.size();
    if (dim.is_static() && dim != 0) {
      target.push_back(dim.value());
    } else if (axis < source->type().rank() && dim == source->dims()[axis]) {
      target.push_back(0);
    } else if (std::exchange(inferred, axis)) {
      return decline("a constant cannot state two of the free dimensions in {}", result.dims());
    } else {
      target.push_back(-1);
    }
  }
  if (inferred && std::ranges::count(target, 0) > 0 && !infers_axis(match.root(), *inferred)) {
    return decline("-1 beside a copied dimension would fail on an empty input");
  }
  return match.add(ops::Reshape(), {source, match.constant(make_list(target))});
}

Proposal drop_idle_reshape(Match& match) {
  const Node& node = match.root();
  return node.input(0)->type().same_dims(node.output()->type()) ? node.input(0) : no_match();
}

Proposal merge_chain(Match& match) {
  const Node* inner = match.absorb(match.root().input(0));
  if (inner == nullptr || !is_reshaping(*inner) || may_copy_by_accident(match.root())) return no_match();
  if (inner->input(0)->type().same_dims(match.root().output()->type())) return inner->input(0);
  return reshape_with_constant(match, inner->input(0));
}

Proposal fix_computed_target(Match& match) {
  const Node& node = match.root();
  if (node.input(1)->constant()) return no_match();
  if (!node.input(1)->fact().contents) return decline("its target depends on more than shapes");
  if (may_copy_by_accident(node)) return decline("a computed size would copy a dimension if it were 0");
  return reshape_with_constant(match, node.input(0));
}

}  // namespace

void fuse_reshapes(PassRun& run) {
  const auto on_reshaping = rule<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>;
  apply_rules(run, {on_reshaping("idle", drop_idle_reshape), on_reshaping("chain", merge_chain),
                    rule<ops::Reshape>("computed target", fix_computed_target)});
}

}  // namespace graphopt::passes
