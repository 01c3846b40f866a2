#include "gpu/codegen/formula_text.h"

#include <algorithm>

#include "base/fail.h"
#include "base/format.h"
#include "gpu/codegen/scalars.h"
#include "tensor/elements.h"

namespace graphopt::gpu::codegen {
namespace {

using ops::Primitive;

/// $0 to $2 are the operands. $3 casts to the unsigned type in which integers wrap around.
struct Spelling {
  Primitive primitive;
  std::string_view real;
  std::string_view integer = real;
};

constexpr Spelling kSpellings[] = {
    {Primitive::Convert, "(float)$0", "$0"},
    {Primitive::Select, "($0 ? $1 : $2)"},
    {Primitive::Equal, "($0 == $1)"},
    {Primitive::NotEqual, "($0 != $1)"},
    {Primitive::Less, "($0 < $1)"},
    {Primitive::LessOrEqual, "($0 <= $1)"},
    {Primitive::Add, "($0 + $1)", "($3$0 + $3$1)"},
    {Primitive::Sub, "($0 - $1)", "($3$0 - $3$1)"},
    {Primitive::Mul, "rounded_product($0, $1)", "($3$0 * $3$1)"},
    {Primitive::Div, "quotient($0, $1)", "($1 == 0 ? 0 : $0 / $1)"},
    {Primitive::Remainder, "fmod($0, $1)", "($1 == 0 ? 0 : $0 % $1)"},
    {Primitive::Modulo, "",
     "($1 == 0 || $1 == -1 ? 0 : $0 % $1 + ($0 % $1 != 0 && ($0 < 0) != ($1 < 0) ? $1 : 0))"},
    {Primitive::Min, "minimum($0, $1)", "($1 < $0 ? $1 : $0)"},
    {Primitive::Max, "maximum($0, $1)", "($0 > $1 ? $0 : $1)"},
    {Primitive::Abs, "fabs($0)", "magnitude($0)"},
    {Primitive::And, "($0 & $1)"},
    {Primitive::Or, "($0 | $1)"},
    {Primitive::Xor, "($0 ^ $1)"},
    {Primitive::ShiftLeft, "($1 < 64 ? (u64)$0 << ($1 & 63) : 0)"},
    {Primitive::ShiftRight, "($1 < 64 ? (u64)$0 >> ($1 & 63) : 0)"},
    {Primitive::CopySign, "copysign($0, $1)"},
    {Primitive::Sqrt, "root($0)"},
    {Primitive::Floor, "floor($0)"},
    {Primitive::Ceil, "ceil($0)"},
    {Primitive::Round, "rint($0)"},
    {Primitive::Pow, "pow($0, $1)", "integer_power($0, $1)"},
    {Primitive::Exp, "exp($0)"},
    {Primitive::Expm1, "expm1($0)"},
    {Primitive::Log, "log($0)"},
    {Primitive::Log1p, "log1p($0)"},
    {Primitive::Erf, "erf($0)"},
    {Primitive::Erfc, "erfc($0)"},
    {Primitive::Sin, "sin($0)"},
    {Primitive::Cos, "cos($0)"},
    {Primitive::Tan, "tan($0)"},
    {Primitive::Asin, "asin($0)"},
    {Primitive::Acos, "acos($0)"},
    {Primitive::Atan, "atan($0)"},
    {Primitive::Sinh, "sinh($0)"},
    {Primitive::Cosh, "cosh($0)"},
    {Primitive::Tanh, "tanh($0)"},
    {Primitive::Asinh, "asinh($0)"},
    {Primitive::Acosh, "acosh($0)"},
    {Primitive::Atanh, "atanh($0)"},
};

class FormulaPrinter {
 public:
  explicit FormulaPrinter(const ops::Formula& traced)
      : traced_(traced),
        is_approximate_(std::ranges::any_of(traced.instructions(), ops::is_transcendental,
                                            &ops::Instruction::primitive)) {}

  /// An expression that needs no more parentheses. The device's compiler merges those that repeat.
  std::string value(size_t index) const {
    const ops::Instruction& instruction = traced_[index];
    if (instruction.primitive == Primitive::Input) return text("${}", instruction.input);
    if (instruction.primitive == Primitive::Constant) {
      return is_real(instruction.type) ? literal(static_cast<float>(instruction.number))
                                       : literal(make_scalar(instruction.type, instruction.number));
    }
    std::vector<std::string> arguments;
    for (const size_t operand : instruction.operands) arguments.push_back(value(operand));
    arguments.resize(3);
    arguments.emplace_back(bit_width(instruction.type) == 64 ? "(u64)" : "(u32)");
    const std::string result = substitute(spelling(instruction), arguments);
    // C widens narrow integers.
    return is_integer(instruction.type) ? text("({}){}", value_type(instruction.type), result) : result;
  }

  std::string fault() const {
    std::vector<std::string> conditions;
    for (const ops::Instruction& instruction : traced_.instructions()) {
      const bool divides = instruction.primitive == Primitive::Div ||
                           instruction.primitive == Primitive::Remainder ||
                           instruction.primitive == Primitive::Modulo;
      if (divides && !is_real(instruction.type))
        conditions.push_back(text("{} == 0", value(instruction.operands[1])));
    }
    return join(conditions, " || ");
  }

 private:
  std::string_view spelling(const ops::Instruction& instruction) const {
    const Primitive primitive = instruction.primitive;
    const ElementType type = instruction.type;
    // Beside a transcendental function there is no exact result to keep.
    if (is_real(type) && is_approximate_ && primitive == Primitive::Mul) return "($0 * $1)";
    if (is_real(type) && is_approximate_ && primitive == Primitive::Div) return "($0 / $1)";
    if (type == ElementType::Bool && primitive == Primitive::And) return "($0 && $1)";
    if (type == ElementType::Bool && primitive == Primitive::Or) return "($0 || $1)";
    // The least integer over -1 overflows, which traps on some devices.
    if (is_signed_integer(type) && primitive == Primitive::Div)
      return "($1 == -1 ? -$3$0 : $1 == 0 ? 0 : $0 / $1)";
    if (is_signed_integer(type) && primitive == Primitive::Remainder)
      return "($1 == 0 || $1 == -1 ? 0 : $0 % $1)";
    const auto* found = std::ranges::find(kSpellings, primitive, &Spelling::primitive);
    if (found == std::end(kSpellings)) fail(ErrorCode::Internal, "a primitive has no spelling");
    return is_real(type) ? found->real : found->integer;
  }

  const ops::Formula& traced_;
  bool is_approximate_;
};

}  // namespace

std::optional<Formula> printed_formula(const ops::Formula& traced) {
  if (!std::ranges::all_of(traced.instructions(), is_arithmetic, &ops::Instruction::type))
    return std::nullopt;
  const FormulaPrinter printer(traced);
  return Formula{printer.value(traced.last()), printer.fault()};
}

}  // namespace graphopt::gpu::codegen
