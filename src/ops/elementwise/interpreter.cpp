#include "ops/elementwise/interpreter.h"

#include <algorithm>
#include <cmath>
#include <variant>

#include "ops/elementwise/arithmetic.h"
#include "tensor/stored_types.h"

namespace graphopt::ops {
namespace {

Meaning<double> meaning_on_reals(Primitive primitive) {
  switch (primitive) {
    case Primitive::Remainder:
      return [](double a, double b) { return std::fmod(a, b); };
    case Primitive::CopySign:
      return [](double a, double b) { return std::copysign(a, b); };
    case Primitive::Pow:
      return [](double a, double b) { return std::pow(a, b); };
    case Primitive::Abs:
      return [](double x, double) { return std::abs(x); };
    case Primitive::Sqrt:
      return [](double x, double) { return std::sqrt(x); };
    case Primitive::Floor:
      return [](double x, double) { return std::floor(x); };
    case Primitive::Ceil:
      return [](double x, double) { return std::ceil(x); };
    case Primitive::Round:
      return [](double x, double) { return std::nearbyint(x); };
    case Primitive::Exp:
      return [](double x, double) { return std::exp(x); };
    case Primitive::Expm1:
      return [](double x, double) { return std::expm1(x); };
    case Primitive::Log:
      return [](double x, double) { return std::log(x); };
    case Primitive::Log1p:
      return [](double x, double) { return std::log1p(x); };
    case Primitive::Erf:
      return [](double x, double) { return std::erf(x); };
    case Primitive::Erfc:
      return [](double x, double) { return std::erfc(x); };
    case Primitive::Sin:
      return [](double x, double) { return std::sin(x); };
    case Primitive::Cos:
      return [](double x, double) { return std::cos(x); };
    case Primitive::Tan:
      return [](double x, double) { return std::tan(x); };
    case Primitive::Asin:
      return [](double x, double) { return std::asin(x); };
    case Primitive::Acos:
      return [](double x, double) { return std::acos(x); };
    case Primitive::Atan:
      return [](double x, double) { return std::atan(x); };
    case Primitive::Sinh:
      return [](double x, double) { return std::sinh(x); };
    case Primitive::Cosh:
      return [](double x, double) { return std::cosh(x); };
    case Primitive::Tanh:
      return [](double x, double) { return std::tanh(x); };
    case Primitive::Asinh:
      return [](double x, double) { return std::asinh(x); };
    case Primitive::Acosh:
      return [](double x, double) { return std::acosh(x); };
    case Primitive::Atanh:
      return [](double x, double) { return std::atanh(x); };
    default:
      fail(ErrorCode::Internal, "a formula takes a real number for an integer");
  }
}

/// Exact, where a double would lose the low bits.
template <class Wide>
Wide integer_power(Wide base, Wide exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && std::cmp_not_equal(base, -1)) return 0;
  Wide result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U) {
    if ((bits & 1U) != 0) result = Mul::apply(result, base);
    base = Mul::apply(base, base);
  }
  return result;
}

template <class Wide>
Meaning<Wide> meaning_on_integers(Primitive primitive) {
  constexpr uint64_t kBits = 64;
  switch (primitive) {
    case Primitive::Remainder:
      return [](Wide a, Wide b) { return Sub::apply(a, Mul::apply(Div::apply(a, b), b)); };
    case Primitive::Modulo:
      return [](Wide a, Wide b) {
        const Wide rest = Sub::apply(a, Mul::apply(Div::apply(a, b), b));
        return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
      };
    case Primitive::Pow:
      return integer_power<Wide>;
    case Primitive::Abs:
      return [](Wide x, Wide) { return x > 0 ? x : Sub::apply(Wide{0}, x); };
    case Primitive::And:
      return [](Wide a, Wide b) { return a & b; };
    case Primitive::Or:
      return [](Wide a, Wide b) { return a | b; };
    case Primitive::Xor:
      return [](Wide a, Wide b) { return a ^ b; };
    case Primitive::ShiftLeft:
      return [](Wide x, Wide count) -> Wide { return static_cast<uint64_t>(count) < kBits ? x << count : 0; };
    case Primitive::ShiftRight:
      return [](Wide x, Wide count) -> Wide { return static_cast<uint64_t>(count) < kBits ? x >> count : 0; };
    default:
      fail(ErrorCode::Internal, "a formula takes an integer for a real number");
  }
}

/// An instruction's results: one for each element of the output, or one for all.
using Column = std::variant<std::vector<double>, std::vector<int64_t>, std::vector<uint64_t>>;

template <class Wide>
Wide element_in(const std::vector<Wide>& column, size_t index) {
  return column[column.size() == 1 ? 0 : index];
}

/// In the wide type of `type`.
template <class From>
Column column_for(ElementType type, std::vector<From> values) {
  return with_wide_type(type, [&]<class To>(To) -> Column {
    if constexpr (std::is_same_v<From, To>) {
      return std::move(values);
    } else {
      std::vector<To> converted(values.size());
      std::ranges::transform(values, converted.begin(), convert<To, From>);
      return converted;
    }
  });
}

Column column_of_input(const Tensor& input, const Shape& shape) {
  return with_wide_type(input.type(), [&]<class Wide>(Wide) -> Column {
    return read_elements<Wide>(input.size() == 1 ? input : expanded(input, shape));
  });
}

template <class Wide>
Column computed_column(const Instruction& instruction, std::span<const Column> earlier, size_t size) {
  const auto& operands = instruction.operands;
  const auto& last = std::get<std::vector<Wide>>(earlier[operands.back()]);
  std::vector<Wide> results(size);
  if (instruction.primitive == Primitive::Select) {
    const auto& conditions = std::get<std::vector<uint64_t>>(earlier[operands[0]]);
    const auto& chosen = std::get<std::vector<Wide>>(earlier[operands[1]]);
    for (size_t i = 0; i < size; ++i)
      results[i] = element_in(element_in(conditions, i) != 0 ? chosen : last, i);
  } else {
    const auto& first = std::get<std::vector<Wide>>(earlier[operands[0]]);
    const Meaning<Wide> meaning = meaning_of<Wide>(instruction.primitive);
    for (size_t i = 0; i < size; ++i) results[i] = meaning(element_in(first, i), element_in(last, i));
  }
  return column_for(instruction.type, std::move(results));
}

}  // namespace

template <class Wide>
Meaning<Wide> meaning_of(Primitive primitive) {
  switch (primitive) {
    case Primitive::Convert:
      return [](Wide x, Wide) { return x; };
    case Primitive::Equal:
      return [](Wide a, Wide b) -> Wide { return a == b; };
    case Primitive::NotEqual:
      return [](Wide a, Wide b) -> Wide { return a != b; };
    case Primitive::Less:
      return [](Wide a, Wide b) -> Wide { return a < b; };
    case Primitive::LessOrEqual:
      return [](Wide a, Wide b) -> Wide { return a <= b; };
    case Primitive::Add:
      return Add::apply<Wide>;
    case Primitive::Sub:
      return Sub::apply<Wide>;
    case Primitive::Mul:
      return Mul::apply<Wide>;
    case Primitive::Div:
      return Div::apply<Wide>;
    case Primitive::Min:
      return [](Wide a, Wide b) { return Min::apply(a, b); };
    case Primitive::Max:
      return [](Wide a, Wide b) { return Max::apply(a, b); };
    default:
      if constexpr (std::is_integral_v<Wide>) {
        return meaning_on_integers<Wide>(primitive);
      } else {
        return meaning_on_reals(primitive);
      }
  }
}

template Meaning<double> meaning_of<double>(Primitive);
template Meaning<int64_t> meaning_of<int64_t>(Primitive);

void interpret(const Formula& formula, Inputs inputs, Tensor& output) {
  if (output.size() == 0) return;
  std::vector<size_t> readers(formula.instructions().size());
  for (const Instruction& instruction : formula.instructions()) {
    for (const size_t operand : instruction.operands) ++readers[operand];
  }
  std::vector<Column> columns;
  columns.reserve(readers.size());
  for (const Instruction& instruction : formula.instructions()) {
    if (instruction.primitive == Primitive::Input) {
      columns.push_back(column_of_input(inputs[instruction.input], output.shape()));
    } else if (instruction.primitive == Primitive::Constant) {
      columns.push_back(column_for(instruction.type, std::vector{instruction.number}));
    } else {
      columns.push_back(with_wide_type(formula.operand_type(instruction), [&]<class Wide>(Wide) {
        return computed_column<Wide>(instruction, columns, output.size());
      }));
    }
    for (const size_t operand : instruction.operands) {
      if (--readers[operand] == 0) columns[operand] = Column();
    }
  }
  std::visit([&](const auto& values) { write_elements(output, values); }, columns.back());
}

}  // namespace graphopt::ops
