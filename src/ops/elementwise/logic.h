#pragma once

#include <cmath>
#include <functional>

#include "ops/elementwise/elementwise.h"

namespace graphopt::ops {

template <class Self, class Relation>
struct Comparison : Binary<Self> {
  static constexpr ir::Operand kInput = kComputable;
  static bool apply(auto a, auto b) { return Relation{}(a, b); }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Bool;
  }
};

template <class Self, class Relation>
struct Connective : Comparison<Self, Relation> {
  static constexpr ir::Operand kInput{.is_data = true, .types = ir::TypeClass::Bool};
  static constexpr Traits kTraits{.commutative = true};
};

struct Equal : Comparison<Equal, std::equal_to<>> {
  static constexpr std::string_view kName = "Equal";
  static constexpr ir::Operand kInput = kData;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

struct Less : Comparison<Less, std::less<>> {
  static constexpr std::string_view kName = "Less";
};

struct LessOrEqual : Comparison<LessOrEqual, std::less_equal<>> {
  static constexpr std::string_view kName = "LessOrEqual";
};

struct Greater : Comparison<Greater, std::greater<>> {
  static constexpr std::string_view kName = "Greater";
};

struct GreaterOrEqual : Comparison<GreaterOrEqual, std::greater_equal<>> {
  static constexpr std::string_view kName = "GreaterOrEqual";
};

struct And : Connective<And, std::logical_and<>> {
  static constexpr std::string_view kName = "And";
};

struct Or : Connective<Or, std::logical_or<>> {
  static constexpr std::string_view kName = "Or";
};

struct Xor : Connective<Xor, std::not_equal_to<>> {
  static constexpr std::string_view kName = "Xor";
};

struct Not : Unary<Not> {
  static constexpr std::string_view kName = "Not";
  static constexpr ir::Operand kInput = And::kInput;
  template <class T>
  static T apply(T x) {
    return x == 0 ? 1 : 0;
  }
};

/// A test of any floating-point number, the narrow ones too.
template <class Self>
struct Classifier : Definition<Self> {
  static Signature describe() {
    return {.inputs = {kData}, .traits = {.elementwise = true, .tolerates_rounding = true}};
  }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Bool;
  }
  void infer(Inference& inference) const override { infer_broadcast(inference); }

  void compute(Inputs inputs, Outputs outputs) const override {
    std::vector<double> values = read_elements<double>(inputs[0]);
    for (double& value : values) value = this->self().holds(value) ? 1 : 0;
    write_elements(outputs[0], values);
  }
};

struct IsNaN : Classifier<IsNaN> {
  static constexpr std::string_view kName = "IsNaN";
  static bool holds(double x) { return std::isnan(x); }
};

struct IsInf : Classifier<IsInf> {
  static constexpr std::string_view kName = "IsInf";
  bool detect_negative = true;
  bool detect_positive = true;
  Fields fields() { return {{"detect_negative", detect_negative}, {"detect_positive", detect_positive}}; }
  bool holds(double x) const { return std::isinf(x) && (x < 0 ? detect_negative : detect_positive); }
};

struct Where : Definition<Where> {
  static constexpr std::string_view kName = "Where";

  static Signature describe() {
    return {.inputs = {kCondition, kData, kData}, .traits = {.elementwise = true}};
  }

  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
