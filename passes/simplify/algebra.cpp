#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/math.h"
#include "ops/reduction/reductions.h"
#include "passes/common/constants.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

// Small identities of arithmetic and logic.

namespace graphopt::passes {
namespace {

Proposal times_reciprocal(Match& match) {
  const auto [inverse, factor] = match.operands(match.root());
  const Node* node = match.absorb<ops::Div, ops::Reciprocal>(inverse);
  if (node == nullptr) return no_match();
  Value* divisor = node->inputs().back();
  if (node->op().is<ops::Div>()) {
    if (!is_all(node->input(0), 1)) return no_match();
    if (!fits_into(node->input(0), divisor)) return decline("the 1 may widen the result");
  }
  if (!is_floating(divisor->type().element())) return decline("an integer's reciprocal is rounded");
  if (match.exactness() == ir::Exactness::Full) return decline_inexact();
  return match.add(ops::Div(), {factor, divisor});
}

Proposal negated_choice(Match& match) {
  const Node& where = match.root();
  const Node* negation = Match::producer<ops::Not>(where.input(0));
  return negation != nullptr ? match.add(ops::Where(), {negation->input(0), where.input(2), where.input(1)})
                             : no_match();
}

/// sum(cast(isinf(x))) > 0
Proposal counted_infinities(Match& match) {
  const Node& root = match.root();
  const Node* sum = match.absorb<ops::ReduceSum>(root.input(0));
  if (sum == nullptr) return no_match();
  const Node* cast = match.absorb<ops::Cast>(sum->input(0));
  const Node* test = cast != nullptr ? match.absorb<ops::IsInf>(cast->input(0)) : nullptr;
  if (test == nullptr) return no_match();

  Value* x = test->input(0);
  const auto& signs = *test->op().as<ops::IsInf>();
  if (!signs.detect_negative || !signs.detect_positive) return decline("it seeks one sign alone");
  if (scalar_beside(root.input(1), root.input(0)) != 0)
    return decline("the count is not compared with one 0");
  if (bit_width(cast->output()->type().element()) < 32) return decline("the count may overflow");
  const ir::Type& count = sum->output()->type();
  const bool is_total = count.has_rank() && product(count.dims()) == 1 &&
                        (count.rank() == 0 || count.rank() == x->type().rank());
  if (!is_total) return decline("the sum leaves an axis");
  if (!is_floating(x->type().element())) return no_match();
  ops::AnyInf any;
  any.keep_dims = count.rank() > 0;
  return match.add(any, {x});
}

}  // namespace

void fuse_div_mul(PassRun& run) { apply_rules(run, {rule<ops::Mul>("reciprocal", times_reciprocal)}); }

void fuse_not_where(PassRun& run) { apply_rules(run, {rule<ops::Where>("negated", negated_choice)}); }

void fuse_any_inf(PassRun& run) { apply_rules(run, {rule<ops::Greater>("count", counted_infinities)}); }

}  // namespace graphopt::passes
