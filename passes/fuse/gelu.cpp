#include <cmath>
#include <numbers>

#include "ops/activations.h"
#include "ops/arithmetic.h"
#include "ops/math.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/scalars.h"
#include "passes/rewrite.h"

// x * 0.5 * (1 + gate(x)), with its factors in any order.

namespace graphopt::passes {
namespace {

using Form = ops::Gelu::Form;

/// Exporters write these constants to six digits or more.
bool is_about(const Value* constant, const Value* other, double wanted) {
  const auto number = scalar_beside(constant, other);
  return number && std::abs(*number - wanted) <= 5e-6 * wanted;
}

/// The other operand, if `value` is an `Op` of something and this number.
template <class Op>
Value* without(Match& match, const Value* value, double number) {
  const Node* node = value != nullptr ? Match::producer<Op>(value) : nullptr;
  if (node == nullptr) return nullptr;
  for (size_t i = 0; i < (node->op().traits().commutative ? 2 : 1); ++i) {
    if (!is_about(node->input(1 - i), node->input(i), number)) continue;
    match.absorb(value);
    return node->input(i);
  }
  return nullptr;
}

/// The x in erf(x / sqrt(2)).
Value* argument_of_erf(Match& match, const Value* gate) {
  const Node* erf = match.absorb<ops::Erf>(gate);
  if (erf == nullptr) return nullptr;
  Value* divided = without<ops::Div>(match, erf->input(0), std::numbers::sqrt2);
  return divided != nullptr ? divided : without<ops::Mul>(match, erf->input(0), 1 / std::numbers::sqrt2);
}

/// The x in tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)).
Value* argument_of_tanh(Match& match, const Value* gate) {
  const Node* tanh = match.absorb<ops::Tanh>(gate);
  const Value* sum =
      tanh != nullptr ? without<ops::Mul>(match, tanh->input(0), std::sqrt(2 / std::numbers::pi)) : nullptr;
  const Node* add = sum != nullptr ? match.absorb<ops::Add>(sum) : nullptr;
  if (add == nullptr) return nullptr;
  const auto [x, term] = match.operands(*add);
  const Value* cube = without<ops::Mul>(match, term, 0.044715);
  const Node* power = cube != nullptr ? match.absorb<ops::Pow>(cube) : nullptr;
  return power != nullptr && power->input(0) == x && scalar_beside(power->input(1), x) == 3 ? x : nullptr;
}

Rule gelu_in(Form form) {
  return rule<ops::Mul>("spelled out", [form](Match& match) -> Proposal {
    const Node& root = match.root();
    const auto [pair, third] = match.operands(root);
    const Node* inner = match.absorb<ops::Mul>(pair);
    if (inner == nullptr) return no_match();
    std::vector<Value*> factors{inner->input(0), inner->input(1), third};
    const auto is_half = [](const Value* factor) {
      return factor->type().rank() == 0 && scalar_beside(factor, factor) == 0.5;
    };
    if (std::erase_if(factors, is_half) != 1) return no_match();
    for (const size_t i : {0, 1}) {
      const Node* sum = Match::producer<ops::Add>(factors[i]);
      if (sum == nullptr) continue;
      const size_t one = scalar_beside(sum->input(0), sum->input(1)) == 1 ? 0 : 1;
      const Value* gate = sum->input(1 - one);
      if (scalar_beside(sum->input(one), gate) != 1 || Match::producer<ops::Erf, ops::Tanh>(gate) == nullptr)
        continue;
      match.absorb(factors[i]);
      Value* x = form == Form::Erf ? argument_of_erf(match, gate) : argument_of_tanh(match, gate);
      if (x != factors[1 - i]) return no_match();
      if (x->type().element() == ElementType::Float64) return decline("its constants may differ in float64");
      ops::Gelu gelu;
      gelu.approximate = form;
      return match.add(gelu, {x});
    }
    return no_match();
  });
}

}  // namespace

void fuse_gelu(PassRun& run) { apply_rules(run, {gelu_in(Form::Erf)}); }

void fuse_fast_gelu(PassRun& run) { apply_rules(run, {gelu_in(Form::Tanh)}); }

}  // namespace graphopt::passes
