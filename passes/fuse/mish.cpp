#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/math.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"

namespace graphopt::passes {
namespace {

/// x * tanh(softplus(x)), as exporters write it before opset 18.
Proposal mish_with_softplus(Match& match) {
  const auto [x, gate] = match.operands(match.root());
  const Node* tanh = match.absorb<ops::Tanh>(gate);
  const Node* softplus = tanh != nullptr ? match.absorb<ops::Softplus>(tanh->input(0)) : nullptr;
  if (softplus == nullptr || softplus->input(0) != x) return no_match();
  return match.add(ops::Mish(), {x});
}

/// x * tanh(log(exp(x) + 1)), as models from TensorFlow have it.
Proposal mish_with_logarithm(Match& match) {
  const auto [x, gate] = match.operands(match.root());
  const Node* tanh = match.absorb<ops::Tanh>(gate);
  const Node* logarithm = tanh != nullptr ? match.absorb<ops::Log>(tanh->input(0)) : nullptr;
  const Node* sum = logarithm != nullptr ? match.absorb<ops::Add>(logarithm->input(0)) : nullptr;
  if (sum == nullptr) return no_match();
  const auto [power, one] = match.operands(*sum);
  const Node* exponential = match.absorb<ops::Exp>(power);
  if (exponential == nullptr || exponential->input(0) != x) return no_match();
  if (!one->constant() || product(one->dims()) != 1 || read_scalar<double>(one->constant()->tensor()) != 1)
    return decline("the term is not the constant 1");
  if (one->type().rank() > x->type().rank()) return decline("the term raises the rank");
  // Far below zero the sum rounds to 1, and the result is an exact zero. Only the root counts, since
  // the sum is always marked for the logarithm that goes away.
  if (match.root().exactness != ir::Exactness::None) return decline_inexact();
  return match.add(ops::Mish(), {x});
}

}  // namespace

void fuse_mish(PassRun& run) {
  apply_rules(run, {rule<ops::Mul>("softplus", mish_with_softplus),
                    rule<ops::Mul>("logarithm", mish_with_logarithm)});
}

}  // namespace graphopt::passes
