#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/elementwise/elementwise.h"

namespace graphopt::ops {

struct Relu : Unary<Relu> {
  static constexpr std::string_view kName = "Relu";
  static constexpr Traits kTraits{.activation = true};
  static constexpr ir::Operand kInput = kNumbers;
  template <class T>
  static T apply(T x) {
    return std::max(x, T{0});
  }
};

struct LeakyRelu : Unary<LeakyRelu> {
  static constexpr std::string_view kName = "LeakyRelu";
  static constexpr Traits kTraits{.activation = true};
  float alpha = 0.01F;
  Fields fields() { return {{"alpha", alpha}}; }
  double apply(double x) const { return x < 0 ? alpha * x : x; }
};

struct Elu : Unary<Elu> {
  static constexpr std::string_view kName = "Elu";
  static constexpr Traits kTraits{.activation = true};
  float alpha = 1;
  Fields fields() { return {{"alpha", alpha}}; }
  double apply(double x) const { return x < 0 ? alpha * std::expm1(x) : x; }
};

struct Sigmoid : Unary<Sigmoid> {
  static constexpr std::string_view kName = "Sigmoid";
  static constexpr Traits kTraits{.activation = true, .unit_range = true};
  static double apply(double x) { return 1 / (1 + std::exp(-x)); }
};

struct Tanh : Unary<Tanh> {
  static constexpr std::string_view kName = "Tanh";
  static constexpr Traits kTraits{.activation = true};
  static double apply(double x) { return std::tanh(x); }
};

struct HardSigmoid : Unary<HardSigmoid> {
  static constexpr std::string_view kName = "HardSigmoid";
  static constexpr Traits kTraits{.activation = true, .unit_range = true};
  float alpha = 0.2F;
  float beta = 0.5F;
  Fields fields() { return {{"alpha", alpha}, {"beta", beta}}; }
  double apply(double x) const { return std::clamp(alpha * x + beta, 0.0, 1.0); }
};

struct HardSwish : Unary<HardSwish> {
  static constexpr std::string_view kName = "HardSwish";
  static constexpr Traits kTraits{.activation = true};
  static double apply(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
};

/// x * sigmoid(alpha * x); with alpha = 1, SiLU.
struct QuickGelu : Unary<QuickGelu> {
  static constexpr std::string_view kName = "QuickGelu";
  static constexpr Traits kTraits{.activation = true};
  static constexpr bool kIsStandard = false;
  float alpha;
  explicit QuickGelu(float factor = 1.702F) : alpha(factor) {}
  Fields fields() { return {{"alpha", alpha}}; }
  double apply(double x) const { return x * Sigmoid::apply(alpha * x); }
};

struct Gelu : Unary<Gelu> {
  static constexpr std::string_view kName = "Gelu";
  static constexpr Traits kTraits{.activation = true};
  enum class Form : uint8_t { Erf, Tanh };
  static constexpr std::array<std::string_view, 2> kForms{"none", "tanh"};
  Form approximate = Form::Erf;
  Fields fields() { return {{"approximate", approximate, kForms}}; }
  double apply(double x) const {
    if (approximate == Form::Erf) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    return x * Sigmoid::apply(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  }
};

struct PRelu : Binary<PRelu> {
  static constexpr std::string_view kName = "PRelu";
  static constexpr Traits kTraits{.activation = true};
  template <class T>
  static T apply(T x, T slope) {
    return std::signbit(x) && x != 0 ? wrapping(x, slope, std::multiplies{}) : x;
  }
};

/// min(max(x, low), high): where the bounds cross, the upper one wins.
struct Clip : Definition<Clip> {
  static constexpr std::string_view kName = "Clip";
  static Signature describe();
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
