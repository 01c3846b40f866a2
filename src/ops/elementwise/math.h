#pragma once

#include <cmath>
#include <functional>

#include "ops/elementwise/elementwise.h"

namespace graphopt::ops {

struct Exp : Unary<Exp> {
  static constexpr std::string_view kName = "Exp";
  static double apply(double x) { return std::exp(x); }
};

struct Sqrt : Unary<Sqrt> {
  static constexpr std::string_view kName = "Sqrt";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::sqrt(x); }
};

struct Reciprocal : Unary<Reciprocal> {
  static constexpr std::string_view kName = "Reciprocal";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return 1 / x; }
};

struct Erf : Unary<Erf> {
  static constexpr std::string_view kName = "Erf";
  static double apply(double x) { return std::erf(x); }
};

struct Neg : Unary<Neg> {
  static constexpr std::string_view kName = "Neg";
  static constexpr ir::Operand kInput = kNumbers;
  template <class T>
  static T apply(T x) {
    return wrapping(x, static_cast<T>(-1), std::multiplies{});
  }
};

struct Abs : Unary<Abs> {
  static constexpr std::string_view kName = "Abs";
  static constexpr ir::Operand kInput = kNumbers;
  template <class T>
  static T apply(T x) {
    return std::signbit(x) ? Neg::apply(x) : x;
  }
};

/// The exponent has a type of its own.
struct Pow : Definition<Pow> {
  static constexpr std::string_view kName = "Pow";

  static Signature describe() {
    return {.inputs = {kNumbers.decisive(), {.types = ir::TypeClass::Numeric}},
            .traits = {.elementwise = true}};
  }

  void infer(Inference& inference) const override { infer_broadcast(inference); }
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
