#pragma once

#include <cmath>
#include <functional>

#include "ops/elementwise/elementwise.h"

namespace graphopt::ops {

template <class Self, class Relation>
struct Comparison : Binary<Self> {
  static constexpr ir::Operand kInput = kComputable;
  static Term formula(Term a, Term b) { return Relation{}(a, b); }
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

struct And : Connective<And, std::bit_and<>> {
  static constexpr std::string_view kName = "And";
};

struct Or : Connective<Or, std::bit_or<>> {
  static constexpr std::string_view kName = "Or";
};

struct Xor : Connective<Xor, std::not_equal_to<>> {
  static constexpr std::string_view kName = "Xor";
};

struct Not : Unary<Not> {
  static constexpr std::string_view kName = "Not";
  static constexpr ir::Operand kInput = And::kInput;
  static Term formula(Term x) { return x == 0; }
};

/// A test of any floating-point number, the narrow ones too.
template <class Self>
struct Classifier : Definition<Self, FormulaOp> {
  static Signature describe() {
    return {.inputs = {kData}, .traits = {.elementwise = true, .tolerates_rounding = true}};
  }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Bool;
  }
  Term trace(Terms inputs) const final {
    const Term x = inputs[0];
    return x.is_real() ? this->self().formula(x) : x.constant(0, ElementType::Bool);
  }
};

struct IsNaN : Classifier<IsNaN> {
  static constexpr std::string_view kName = "IsNaN";
  static Term formula(Term x) { return x != x; }  // NOLINT(misc-redundant-expression)
};

struct IsInf : Classifier<IsInf> {
  static constexpr std::string_view kName = "IsInf";
  bool detect_negative = true;
  bool detect_positive = true;
  Fields fields() { return {{"detect_negative", detect_negative}, {"detect_positive", detect_positive}}; }
  Term formula(Term x) const {
    if (detect_negative) return detect_positive ? abs(x) == INFINITY : x == -INFINITY;
    return detect_positive ? x == INFINITY : x.constant(0, ElementType::Bool);
  }
};

struct Where : Definition<Where, FormulaOp> {
  static constexpr std::string_view kName = "Where";

  static Signature describe() {
    return {.inputs = {kCondition, kData, kData}, .traits = {.elementwise = true}};
  }

  Term trace(Terms inputs) const override { return select(inputs[0], inputs[1], inputs[2]); }
  void infer(Inference& inference) const override;

  /// It moves elements of any type, strings too.
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
