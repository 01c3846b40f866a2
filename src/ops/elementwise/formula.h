#pragma once

#include <graphopt/element_type.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>
#include "base/small_vector.h"

// An elementwise op states what it computes once, as a C++ expression on Terms. Evaluating that expression
// traces a Formula, which the reference interprets, the CPU runs as vector loops and the GPU generator
// prints.

namespace graphopt::ops {

/// What each backend implements. Integers wrap around, and comparisons give bool.
enum class Primitive : uint8_t {
  Input,
  Constant,
  Convert,  ///< As Cast; also a copy.
  Select,
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  Add,
  Sub,
  Mul,
  Div,        ///< Integers are rounded towards zero.
  Remainder,  ///< With the dividend's sign.
  Modulo,     ///< Of signed integers, with the divisor's sign.
  Min,        ///< Like Max, it keeps a NaN on either side.
  Max,
  Abs,
  And,
  Or,
  Xor,
  ShiftLeft,  ///< Of unsigned integers. A shift by the width or more gives zero.
  ShiftRight,
  CopySign,
  Sqrt,
  Floor,
  Ceil,
  Round,  ///< A tie goes to the even number.
  // The rest are transcendental.
  Pow,
  Exp,
  Expm1,
  Log,
  Log1p,
  Erf,
  Erfc,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
};

constexpr bool is_comparison(Primitive primitive) {
  return primitive >= Primitive::Equal && primitive <= Primitive::LessOrEqual;
}

/// Backends approximate these. They round all others correctly.
constexpr bool is_transcendental(Primitive primitive) { return primitive >= Primitive::Pow; }

/// How an integer division fails.
[[noreturn]] void refuse_zero_divisor();

struct Instruction {
  Primitive primitive;
  ElementType type;                 ///< Of its result.
  SmallVector<size_t, 3> operands;  ///< Earlier instructions.
  size_t input = 0;                 ///< Of an Input.
  double number = 0;                ///< Of a Constant.
};

class Term;

/// A list of instructions in SSA form. The last gives the result, and is neither an Input nor a Constant.
class Formula {
 public:
  /// `body` makes its inputs in the formula that it is given, and returns the result.
  static Formula trace(absl::FunctionRef<Term(Formula&)> body);

  Term input(size_t index, ElementType type);
  Term constant(double number, ElementType type);

  std::span<const Instruction> instructions() const { return instructions_; }
  const Instruction& operator[](size_t index) const { return instructions_[index]; }
  size_t last() const { return instructions_.size() - 1; }

  /// The type in which an instruction computes, which is that of its last operand.
  ElementType operand_type(const Instruction& instruction) const {
    return instructions_[instruction.operands.back()].type;
  }

 private:
  friend class Term;

  Term add(Primitive primitive, ElementType type, std::span<const size_t> operands = {});

  std::vector<Instruction> instructions_;
};

/// A value in a formula that is being traced. The operands of an operation share one type, which a plain
/// number among them adopts. Both branches of a select() are computed.
class Term {
 public:
  /// Stands for an absent input.
  Term() = default;
  Term(double number) : number_(number) {}

  bool is_traced() const { return formula_ != nullptr; }
  ElementType type() const { return (*formula_)[index_].type; }
  bool is_real() const;

  Term as(ElementType to) const;

  /// A constant in the same formula.
  Term constant(double number, ElementType type) const { return formula_->constant(number, type); }

  friend Term operator+(Term a, Term b) { return of(Add, {a, b}); }
  friend Term operator-(Term a, Term b) { return of(Sub, {a, b}); }
  friend Term operator*(Term a, Term b) { return a.is_one() ? b : b.is_one() ? a : of(Mul, {a, b}); }
  friend Term operator/(Term a, Term b) { return b.is_one() ? a : of(Div, {a, b}); }
  friend Term operator%(Term a, Term b) { return of(Remainder, {a, b}); }
  friend Term operator-(Term x) { return x.is_real() ? x * -1 : 0 - x; }

  friend Term operator==(Term a, Term b) { return of(Equal, {a, b}); }
  friend Term operator!=(Term a, Term b) { return of(NotEqual, {a, b}); }
  friend Term operator<(Term a, Term b) { return a.less_than(b); }
  friend Term operator<=(Term a, Term b) { return of(LessOrEqual, {a, b}); }
  friend Term operator>(Term a, Term b) { return b < a; }
  friend Term operator>=(Term a, Term b) { return b <= a; }

  friend Term operator&(Term a, Term b) { return of(And, {a, b}); }
  friend Term operator|(Term a, Term b) { return of(Or, {a, b}); }
  friend Term operator^(Term a, Term b) { return of(Xor, {a, b}); }
  friend Term operator<<(Term a, Term b) { return of(ShiftLeft, {a, b}); }
  friend Term operator>>(Term a, Term b) { return of(ShiftRight, {a, b}); }

  friend Term select(Term condition, Term a, Term b) { return of(Select, {condition, a, b}); }
  friend Term modulo(Term a, Term b) { return of(Modulo, {a, b}); }
  friend Term min(Term a, Term b) { return of(Min, {a, b}); }
  friend Term max(Term a, Term b) { return of(Max, {a, b}); }
  friend Term clamp(Term x, Term low, Term high) { return min(max(x, low), high); }
  friend Term abs(Term x) { return x.is_unsigned() ? x : of(Abs, {x}); }
  friend Term copysign(Term x, Term sign) { return of(CopySign, {x, sign}); }
  friend Term sqrt(Term x) { return of(Sqrt, {x}); }
  friend Term floor(Term x) { return of(Floor, {x}); }
  friend Term ceil(Term x) { return of(Ceil, {x}); }
  friend Term rint(Term x) { return of(Round, {x}); }

  friend Term pow(Term base, Term exponent) { return of(Pow, {base, exponent}); }
  friend Term exp(Term x) { return of(Exp, {x}); }
  friend Term expm1(Term x) { return of(Expm1, {x}); }
  friend Term log(Term x) { return of(Log, {x}); }
  friend Term log1p(Term x) { return of(Log1p, {x}); }
  friend Term erf(Term x) { return of(Erf, {x}); }
  friend Term erfc(Term x) { return of(Erfc, {x}); }
  friend Term sin(Term x) { return of(Sin, {x}); }
  friend Term cos(Term x) { return of(Cos, {x}); }
  friend Term tan(Term x) { return of(Tan, {x}); }
  friend Term asin(Term x) { return of(Asin, {x}); }
  friend Term acos(Term x) { return of(Acos, {x}); }
  friend Term atan(Term x) { return of(Atan, {x}); }
  friend Term sinh(Term x) { return of(Sinh, {x}); }
  friend Term cosh(Term x) { return of(Cosh, {x}); }
  friend Term tanh(Term x) { return of(Tanh, {x}); }
  friend Term asinh(Term x) { return of(Asinh, {x}); }
  friend Term acosh(Term x) { return of(Acosh, {x}); }
  friend Term atanh(Term x) { return of(Atanh, {x}); }

 private:
  friend class Formula;
  using enum Primitive;

  Term(Formula& formula, size_t index) : formula_(&formula), index_(index) {}

  static Term of(Primitive primitive, std::initializer_list<Term> operands);

  bool is_one() const { return !is_traced() && number_ == 1; }
  bool is_unsigned() const;
  Term less_than(Term bound) const;

  Formula* formula_ = nullptr;
  size_t index_ = 0;
  double number_ = 0;
};

using Terms = std::span<const Term>;

}  // namespace graphopt::ops
