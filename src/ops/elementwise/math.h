#pragma once

#include "ops/elementwise/elementwise.h"

namespace graphopt::ops {

struct Exp : Unary<Exp> {
  static constexpr std::string_view kName = "Exp";
  static Term formula(Term x) { return exp(x); }
};

struct Log : Unary<Log> {
  static constexpr std::string_view kName = "Log";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return log(x); }
};

struct Sqrt : Unary<Sqrt> {
  static constexpr std::string_view kName = "Sqrt";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return sqrt(x); }
};

struct Reciprocal : Unary<Reciprocal> {
  static constexpr std::string_view kName = "Reciprocal";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return 1 / x; }
};

struct Erf : Unary<Erf> {
  static constexpr std::string_view kName = "Erf";
  static Term formula(Term x) { return erf(x); }
};

struct Neg : Unary<Neg> {
  static constexpr std::string_view kName = "Neg";
  static constexpr ir::Operand kInput = kNumbers;
  static Term formula(Term x) { return -x; }
};

struct Abs : Unary<Abs> {
  static constexpr std::string_view kName = "Abs";
  static constexpr ir::Operand kInput = kNumbers;
  static Term formula(Term x) { return abs(x); }
};

/// The exponent has a type of its own.
struct Pow : Definition<Pow, FormulaOp> {
  static constexpr std::string_view kName = "Pow";

  static Signature describe() {
    return {.inputs = {kNumbers.decisive(), {.types = ir::TypeClass::Numeric}},
            .traits = {.elementwise = true}};
  }

  Term trace(Terms inputs) const override;
};

}  // namespace graphopt::ops
