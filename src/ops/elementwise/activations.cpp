#include "ops/elementwise/activations.h"

#include "ops/registry.h"

namespace graphopt::ops {
namespace {

struct Softsign : Unary<Softsign> {
  static constexpr std::string_view kName = "Softsign";
  static constexpr Traits kTraits{.activation = true};
  static Term formula(Term x) { return x / (1 + abs(x)); }
};

struct Selu : Unary<Selu> {
  static constexpr std::string_view kName = "Selu";
  static constexpr Traits kTraits{.activation = true};
  float alpha = 1.67326319F;
  float gamma = 1.05070102F;
  Fields fields() { return {{"alpha", alpha}, {"gamma", gamma}}; }
  Term formula(Term x) const { return gamma * select(x < 0, alpha * expm1(x), x); }
};

struct Celu : Unary<Celu> {
  static constexpr std::string_view kName = "Celu";
  static constexpr Traits kTraits{.activation = true};
  float alpha = 1;
  Fields fields() { return {{"alpha", alpha}}; }
  Term formula(Term x) const { return select(x < 0, alpha * expm1(x / alpha), x); }
};

struct ThresholdedRelu : Unary<ThresholdedRelu> {
  static constexpr std::string_view kName = "ThresholdedRelu";
  static constexpr ir::Operand kInput = kReals.decisive();
  float alpha = 1;
  Fields fields() { return {{"alpha", alpha}}; }
  Term formula(Term x) const { return select(x <= alpha, 0, x); }
};

struct Shrink : Unary<Shrink> {
  static constexpr std::string_view kName = "Shrink";
  static constexpr ir::Operand kInput = kNumbers.decisive();
  float bias = 0;
  float lambd = 0.5F;
  Fields fields() { return {{"bias", bias}, {"lambd", lambd}}; }

  Term formula(Term x) const {
    if (x.is_real()) return select(x < -lambd, x + bias, select(x <= lambd, 0, x - bias));
    // In integers throughout, since a float does not hold all their bits. The sum is rounded towards zero.
    const auto plus = [&](double addend) {
      const double whole = std::floor(addend);
      return addend == whole ? x + whole : x + whole + select(x < -whole, x.constant(1, x.type()), 0);
    };
    const double bound = std::floor(lambd);
    return select(x < -bound, plus(bias), select(x < bound + 1, 0, plus(-bias)));
  }
};

}  // namespace

Signature Clip::describe() {
  return {.inputs = {kNumbers, kNumbers.optional(), kNumbers.optional()},
          .traits = {.elementwise = true, .activation = true}};
}

void Clip::infer(Inference& inference) const {
  for (const size_t bound : {1, 2}) {
    if (inference.has(bound))
      inference.unify(product(inference.dims(bound)), 1, "the sizes of a bound and a scalar");
  }
  inference.set_dims(inference.dims(0));
}

Term Clip::trace(Terms inputs) const {
  const auto has = [&](size_t bound) { return bound < inputs.size() && inputs[bound].is_traced(); };
  const Term raised = has(1) ? max(inputs[0], inputs[1]) : inputs[0];
  return has(2) ? min(raised, inputs[2]) : raised;
}

void add_activation_ops(Registry& registry) {
  registry.add<Relu, LeakyRelu, Elu, Sigmoid, Tanh, HardSigmoid, HardSwish, QuickGelu, Gelu, Clip, Softplus,
               Mish, Softsign, Selu, Celu, ThresholdedRelu, Shrink, PRelu>();
}

}  // namespace graphopt::ops
