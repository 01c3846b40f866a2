#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"

namespace graphopt::passes {
namespace {

/// x * sigmoid(x), or x * sigmoid(x * alpha).
Proposal gated_by_sigmoid(Match& match) {
  const auto [x, gate] = match.operands(match.root());
  const Node* sigmoid = match.absorb<ops::Sigmoid>(gate);
  if (sigmoid == nullptr) return no_match();
  if (sigmoid->input(0) == x) return match.add(ops::QuickGelu(1), {x});

  const Node* scaling = match.absorb<ops::Mul>(sigmoid->input(0));
  if (scaling == nullptr) return no_match();
  const auto [scaled, factor] = match.operands(*scaling);
  if (scaled != x) return no_match();
  if (!factor->constant() || product(factor->dims()) != 1) return decline("the factor is not one constant");
  if (factor->type().rank() > x->type().rank()) return decline("the factor raises the rank");
  const double alpha = read_elements<double>(factor->constant()->tensor())[0];
  if (static_cast<float>(alpha) != alpha) return decline("float32 cannot hold the factor");
  return match.add(ops::QuickGelu(static_cast<float>(alpha)), {x});
}

}  // namespace

void fuse_quick_gelu(PassRun& run) { apply_rules(run, {rule<ops::Mul>("sigmoid gate", gated_by_sigmoid)}); }

}  // namespace graphopt::passes
