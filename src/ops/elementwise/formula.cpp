#include "ops/elementwise/formula.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "tensor/elements.h"

namespace graphopt::ops {

void refuse_zero_divisor() { fail(ErrorCode::InvalidInput, "an integer is divided by zero"); }

Formula Formula::trace(absl::FunctionRef<Term(Formula&)> body) {
  Formula formula;
  const Term result = body(formula);
  if (formula[result.index_].operands.empty()) {
    formula.add(Primitive::Convert, result.type(), std::array{result.index_});
  } else {
    while (formula.last() > result.index_) formula.instructions_.pop_back();
  }
  return formula;
}

Term Formula::input(size_t index, ElementType type) {
  const Term term = add(Primitive::Input, type);
  instructions_.back().input = index;
  return term;
}

Term Formula::constant(double number, ElementType type) {
  const Term term = add(Primitive::Constant, type);
  instructions_.back().number = number;
  return term;
}

Term Formula::add(Primitive primitive, ElementType type, std::span<const size_t> operands) {
  Instruction& instruction = instructions_.emplace_back();
  instruction.primitive = primitive;
  instruction.type = type;
  instruction.operands.assign(operands.begin(), operands.end());
  return {*this, last()};
}

bool Term::is_real() const { return is_floating(type()) || is_narrow_float(type()); }

bool Term::is_unsigned() const { return is_unsigned_integer(type()); }

Term Term::as(ElementType to) const {
  return to == type() ? *this : formula_->add(Convert, to, std::array{index_});
}

Term Term::of(Primitive primitive, std::initializer_list<Term> operands) {
  const Terms values = Terms(operands).subspan(primitive == Select ? 1 : 0);
  const auto typed = std::ranges::find_if(values, &Term::is_traced);
  if (typed == values.end()) fail(ErrorCode::Internal, "an operation in a formula has no type");
  const ElementType type = typed->type();
  SmallVector<size_t, 3> indices;
  for (const Term& operand : operands)
    indices.push_back((operand.is_traced() ? operand : typed->constant(operand.number_, type)).index_);
  return typed->formula_->add(primitive, is_comparison(primitive) ? ElementType::Bool : type, indices);
}

/// A bound outside an integer type's range would wrap around, so it is decided here.
Term Term::less_than(Term bound) const {
  if (!bound.is_traced() && is_integer(type())) {
    const double end = std::ldexp(1, static_cast<int>(bit_width(type())) - (is_unsigned() ? 0 : 1));
    if (bound.number_ >= end) return constant(1, ElementType::Bool);
    if (bound.number_ <= (is_unsigned() ? 0 : -end)) return constant(0, ElementType::Bool);
  }
  return of(Less, {*this, bound});
}

}  // namespace graphopt::ops
