#include "ops/elementwise/activations.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

/// max(bound, 0) in the bound's own type; 0 for an absent one.
Value* rectified(Match& match, const Value* bound) {
  if (bound == nullptr) return match.constant(make_scalar(match.root().output()->type().element(), 0));
  return match.constant(ir::evaluate(ops::Relu(), std::array{bound->constant()->tensor()}, 1)[0]);
}

Value* add_clip(Match& match, Value* x, Value* low, Value* high) {
  return match.add(ops::Clip(), high != nullptr ? std::vector{x, low, high} : std::vector{x, low});
}

Proposal clip_after_relu(Match& match) {
  const Node& clip = match.root();
  const Node* relu = match.absorb<ops::Relu>(clip.input(0));
  if (relu == nullptr) return no_match();
  if (!is_fixed(clip.input(1))) return decline("the lower bound is not a constant");
  return add_clip(match, relu->input(0), rectified(match, clip.input(1)), clip.input(2));
}

Proposal relu_after_clip(Match& match) {
  const Node* clip = match.absorb<ops::Clip>(match.root().input(0));
  if (clip == nullptr) return no_match();
  if (!is_fixed(clip->input(1)) || !is_fixed(clip->input(2))) return decline("a bound is not a constant");
  Value* high = clip->input(2) != nullptr ? rectified(match, clip->input(2)) : nullptr;
  return add_clip(match, clip->input(0), rectified(match, clip->input(1)), high);
}

}  // namespace

void fuse_relu_clip(PassRun& run) {
  apply_rules(
      run, {rule<ops::Clip>("relu before", clip_after_relu), rule<ops::Relu>("relu after", relu_after_clip)});
}

}  // namespace graphopt::passes
