#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/math.h"
#include "passes/common/constants.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"

// GELU is x / 2 + x * g / 2, where g is Erf or Tanh of a polynomial in x. Exporters write both in every
// order, so they are multiplied out, and their coefficients compared.

namespace graphopt::passes {
namespace {

using Form = ops::Gelu::Form;

/// A polynomial in x, up to its cube, and in g: the coefficient of x^i * g^j is at 4 * j + i.
using Polynomial = std::array<double, 8>;

std::optional<Polynomial> times(const Polynomial& a, const Polynomial& b) {
  Polynomial product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i % 4 + j % 4 > 3 || i / 4 + j / 4 > 1) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

/// Exporters write the constants to six digits or more, and a coefficient is the product of up to two.
double coefficient_tolerance(ElementType type) {
  return type == ElementType::BFloat16 ? 0x1p-7 : type == ElementType::Float16 ? 0x1p-10 : 1e-5;
}

bool is_about(const std::optional<Polynomial>& found, const Polynomial& wanted, double tolerance) {
  return found && std::ranges::equal(*found, wanted,
                                     [&](double a, double b) { return std::abs(a - b) <= tolerance * b; });
}

bool is_arithmetic(const Node* node) {
  return node != nullptr && node->op().is<ops::Add, ops::Mul, ops::Div, ops::Pow>();
}

struct Expansion {
  const Value* x;
  const Value* gate;
  std::vector<const Value*> inner;

  std::optional<Polynomial> of(const Value* value) {
    if (value == x) return Polynomial{0, 1};
    if (value == gate) return Polynomial{0, 0, 0, 0, 1};
    if (const auto number = scalar_beside(value, x)) return Polynomial{*number};
    constexpr size_t kMostNodes = 16;
    if (!is_arithmetic(value->producer()) || inner.size() == kMostNodes) return std::nullopt;
    inner.push_back(value);
    return of(*value->producer());
  }

  std::optional<Polynomial> of(const Node& node) {
    auto a = of(node.input(0));
    if (!a) return a;
    if (node.op().is<ops::Div, ops::Pow>()) {
      const auto number = scalar_beside(node.input(1), x);
      if (node.op().is<ops::Div>()) return number ? times(*a, {1 / *number}) : std::nullopt;
      const auto square = number == 2 || number == 3 ? times(*a, *a) : std::nullopt;
      return square && number == 3 ? times(*square, *a) : square;
    }
    const auto b = of(node.input(1));
    if (!b || node.op().is<ops::Mul>()) return b ? times(*a, *b) : b;
    std::ranges::transform(*a, *b, a->begin(), std::plus{});
    return a;
  }
};

/// The values that `start` is computed from by a few steps of arithmetic, nearest first.
Values sources_of(const Node& start) {
  constexpr size_t kMost = 12;
  Values sources;
  const auto add_inputs = [&](const Node& node) {
    std::ranges::copy_if(node.inputs(), std::back_inserter(sources),
                         [](const Value* input) { return !input->constant(); });
  };
  add_inputs(start);
  for (size_t i = 0; i < sources.size() && sources.size() < kMost; ++i) {
    if (is_arithmetic(sources[i]->producer())) add_inputs(*sources[i]->producer());
  }
  return sources;
}

template <class Gate>
Proposal gated_by(Match& match) {
  constexpr bool kIsErf = std::is_same_v<Gate, ops::Erf>;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr Polynomial kArgument =
      kIsErf ? Polynomial{0, 1 / std::numbers::sqrt2} : Polynomial{0, kSlope, 0, 0.044715 * kSlope};
  Proposal outcome = no_match();
  for (const Value* gate : sources_of(match.root())) {
    const Node* function = Match::producer<Gate>(gate);
    for (Value* x : function != nullptr ? sources_of(*function) : Values()) {
      Expansion expansion{x, gate, {gate}};
      if (!is_about(expansion.of(match.root()), {0, 0.5, 0, 0, 0, 0.5},
                    coefficient_tolerance(ElementType::Float32)))
        continue;
      if (!is_about(expansion.of(function->input(0)), kArgument,
                    coefficient_tolerance(x->type().element()))) {
        outcome = decline("the argument of {} is not GELU's", Gate::kName);
        continue;
      }
      if (x->type().element() == ElementType::Float64) return decline("its constants may differ in float64");
      if (!is_floating(x->type().element())) return no_match();
      if (match.exactness() == ir::Exactness::Full) return decline_inexact();
      for (const Value* value : expansion.inner) match.absorb(value);
      ops::Gelu gelu;
      gelu.approximate = kIsErf ? Form::Erf : Form::Tanh;
      return match.add(gelu, {x});
    }
  }
  return outcome;
}

template <class Gate>
void fuse_gated_by(PassRun& run, size_t widest_gate = SIZE_MAX) {
  const bool has_gate = std::ranges::any_of(run.graph.index(), [&](const auto& entry) {
    const auto& [kind, node] = entry;
    return kind == &typeid(Gate) && bit_width(node->output()->type().element()) <= widest_gate;
  });
  if (has_gate) apply_rules(run, {rule<ops::Mul, ops::Div, ops::Add>("spelled out", gated_by<Gate>)});
}

Proposal with_tanh(Match& match) {
  ops::Gelu gelu = *match.root().op().as<ops::Gelu>();
  return std::exchange(gelu.approximate, Form::Tanh) == Form::Erf ? match.add(gelu, {match.root().input(0)})
                                                                  : no_match();
}

}  // namespace

void fuse_gelu(PassRun& run) { fuse_gated_by<ops::Erf>(run); }

void fuse_fast_gelu(PassRun& run) { fuse_gated_by<ops::Tanh>(run); }

void fuse_half_gelu(PassRun& run) { fuse_gated_by<ops::Erf>(run, 16); }

void fuse_half_fast_gelu(PassRun& run) { fuse_gated_by<ops::Tanh>(run, 16); }

void approximate_gelu(PassRun& run) { apply_rules(run, {rule<ops::Gelu>("tanh for erf", with_tanh)}); }

}  // namespace graphopt::passes
