#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "ops/elementwise/elementwise.h"

namespace graphopt::ops {

struct Relu : Unary<Relu> {
  static constexpr std::string_view kName = "Relu";
  static constexpr Traits kTraits{.activation = true};
  static constexpr ir::Operand kInput = kNumbers;
  static Term formula(Term x) { return max(x, 0); }
};

struct LeakyRelu : Unary<LeakyRelu> {
  static constexpr std::string_view kName = "LeakyRelu";
  static constexpr Traits kTraits{.activation = true};
  float alpha = 0.01F;
  Fields fields() { return {{"alpha", alpha}}; }
  Term formula(Term x) const { return select(x < 0, alpha * x, x); }
};

struct Elu : Unary<Elu> {
  static constexpr std::string_view kName = "Elu";
  static constexpr Traits kTraits{.activation = true};
  float alpha = 1;
  Fields fields() { return {{"alpha", alpha}}; }
  Term formula(Term x) const { return select(x < 0, alpha * expm1(x), x); }
};

struct Sigmoid : Unary<Sigmoid> {
  static constexpr std::string_view kName = "Sigmoid";
  static constexpr Traits kTraits{.activation = true, .unit_range = true};
  static Term formula(Term x) {
    // It cannot overflow, so the result goes on below the least normal number.
    const Term tail = exp(-abs(x));
    return select(x < 0, tail, 1) / (1 + tail);
  }
};

struct Tanh : Unary<Tanh> {
  static constexpr std::string_view kName = "Tanh";
  static constexpr Traits kTraits{.activation = true};
  static Term formula(Term x) { return tanh(x); }
};

struct HardSigmoid : Unary<HardSigmoid> {
  static constexpr std::string_view kName = "HardSigmoid";
  static constexpr Traits kTraits{.activation = true, .unit_range = true};
  float alpha = 0.2F;
  float beta = 0.5F;
  Fields fields() { return {{"alpha", alpha}, {"beta", beta}}; }
  Term formula(Term x) const { return clamp(alpha * x + beta, 0, 1); }
};

struct HardSwish : Unary<HardSwish> {
  static constexpr std::string_view kName = "HardSwish";
  static constexpr Traits kTraits{.activation = true};
  static Term formula(Term x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }
};

struct Softplus : Unary<Softplus> {
  static constexpr std::string_view kName = "Softplus";
  static constexpr Traits kTraits{.activation = true};
  static Term formula(Term x) { return max(x, 0) + log1p(exp(-abs(x))); }
};

/// x * tanh(softplus(x))
struct Mish : Unary<Mish> {
  static constexpr std::string_view kName = "Mish";
  static constexpr Traits kTraits{.activation = true};
  static Term formula(Term x) {
    // tanh(log(1 + e)) is rational in e. From 20 on, it is 1 even in float64.
    const Term e = exp(min(x, 20));
    const Term n = e * (e + 2);
    return x * (n / (n + 2));
  }
};

/// x * sigmoid(alpha * x); with alpha = 1, SiLU.
struct QuickGelu : Unary<QuickGelu> {
  static constexpr std::string_view kName = "QuickGelu";
  static constexpr Traits kTraits{.activation = true};
  static constexpr bool kIsStandard = false;
  float alpha;
  explicit QuickGelu(float factor = 1.702F) : alpha(factor) {}
  Fields fields() { return {{"alpha", alpha}}; }
  Term formula(Term x) const { return x / (1 + exp(-alpha * x)); }
};

struct Gelu : Unary<Gelu> {
  static constexpr std::string_view kName = "Gelu";
  static constexpr Traits kTraits{.activation = true};
  enum class Form : uint8_t { Erf, Tanh };
  static constexpr std::array<std::string_view, 2> kForms{"none", "tanh"};
  Form approximate = Form::Erf;
  Fields fields() { return {{"approximate", approximate, kForms}}; }
  Term formula(Term x) const {
    if (approximate == Form::Erf) return 0.5 * x * erfc(x * (-1 / std::numbers::sqrt2));
    return x / (1 + exp(-2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
};

struct PRelu : Binary<PRelu> {
  static constexpr std::string_view kName = "PRelu";
  static constexpr Traits kTraits{.activation = true};
  static Term formula(Term x, Term slope) { return select(x < 0, x * slope, x); }
};

/// min(max(x, low), high): where the bounds cross, the upper one wins.
struct Clip : Definition<Clip, FormulaOp> {
  static constexpr std::string_view kName = "Clip";
  static Signature describe();
  void infer(Inference& inference) const override;
  Term trace(Terms inputs) const override;
};

}  // namespace graphopt::ops
