#include "gpu/codegen/formulas.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gpu/codegen/scalars.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/math.h"
#include "ops/normalization/normalization.h"
#include "ops/quantization/quantization.h"

namespace graphopt::gpu::codegen {
namespace {

struct Entry {
  std::string_view op;
  std::string_view formula;

  /// Where integers need another. $U casts to the unsigned type in which they wrap around.
  std::string_view wrapping = {};
};

constexpr Entry kEntries[] = {
    {"Abs", "fabs($0)", "magnitude($0)"},
    {"Add", "$0 + $1", "$U$0 + $U$1"},
    {"And", "$0 && $1"},
    {"Ceil", "ceil($0)"},
    {"Cos", "cos($0)"},
    {"Div", "quotient($0, $1)", "$1 == 0 ? 0 : $0 / $1"},
    {"Equal", "$0 == $1"},
    {"Erf", "erf($0)"},
    {"Exp", "exp($0)"},
    {"Floor", "floor($0)"},
    {"Greater", "$0 > $1"},
    {"GreaterOrEqual", "$0 >= $1"},
    {"HardSwish", "$0 * unit_clamp($0 * 0.16666667f + 0.5f)"},
    {"Identity", "$0"},
    {"Less", "$0 < $1"},
    {"LessOrEqual", "$0 <= $1"},
    {"Log", "log($0)"},
    {"Max", "maximum($0, $1)", "$0 < $1 ? $1 : $0"},
    {"Min", "minimum($0, $1)", "$1 < $0 ? $1 : $0"},
    {"Mul", "rounded_product($0, $1)", "$U$0 * $U$1"},
    {"Neg", "-$0", "-$U$0"},
    {"Not", "!$0"},
    {"Or", "$0 || $1"},
    {"PRelu", "$0 < 0 ? $0 * $1 : $0", "$0 > 0 ? $U$0 : $U$0 * $U$1"},
    {"Reciprocal", "quotient(1.0f, $0)"},
    {"Relu", "$0 < 0 ? 0 : $0", "$0 > 0 ? $0 : 0"},
    {"Round", "rint($0)"},
    {"Sigmoid", "($0 < 0 ? exp($0) : 1.0f) / (1.0f + exp(-fabs($0)))"},
    {"Sin", "sin($0)"},
    {"Softplus", "fmax($0, 0.0f) + log1p(exp(-fabs($0)))"},
    {"Sqrt", "root($0)"},
    {"Sub", "$0 - $1", "$U$0 - $U$1"},
    {"Tanh", "tanh($0)"},
    {"Where", "$0 ? $1 : $2"},
    {"Xor", "$0 != $1"},
};

std::string replace_all(std::string text, std::string_view mark, std::string_view replacement) {
  for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + replacement.size()))
    text.replace(at, mark.size(), replacement);
  return text;
}

std::string times_sigmoid(std::string_view argument) { return text("$0 / (1.0f + exp(-({})))", argument); }

std::string gelu(const ops::Gelu& op) {
  if (op.approximate == ops::Gelu::Form::Erf)
    return text("0.5f * $0 * erfc($0 * {})", literal(-1 / std::numbers::sqrt2_v<float>));
  return times_sigmoid(
      text("{} * ($0 + 0.044715f * $0 * $0 * $0)", literal(2 * std::sqrt(2 / std::numbers::pi_v<float>))));
}

std::string clip(std::span<const ElementType> inputs) {
  const auto has = [&](size_t input) {
    return input < inputs.size() && inputs[input] != ElementType::Undefined;
  };
  const auto bounded = [&](const std::string& value, std::string_view op, size_t bound) {
    const std::string formula = replace_all(plain_formula(op, inputs[bound]), "$1", text("${}", bound));
    return text("({})", replace_all(formula, "$0", value));
  };
  const std::string raised = has(1) ? bounded("$0", "Max", 1) : "$0";
  return has(2) ? bounded(raised, "Min", 2) : raised;
}

std::string cast(ElementType from, ElementType to) {
  if (to == ElementType::Bool) return "$0 != 0";
  if (!is_real(from) || is_real(to)) return "$0";
  return to == ElementType::UInt64 ? "saturate_u64($0)" : "saturate_i64($0)";
}

std::string power(ElementType base, ElementType exponent) {
  if (!is_real(base)) return "";
  // A float cannot tell whether a large integer is odd.
  return is_real(exponent) ? "pow($0, $1)" : "copysign(pow(fabs($0), (float)$1), $1 & 1 ? $0 : 1.0f)";
}

/// Between float32 and int8 or uint8.
std::string quantizing(const ir::Op& op, std::span<const ElementType> inputs) {
  const ElementType zero_type = inputs.size() > 2 ? inputs[2] : ElementType::Undefined;
  const std::string_view zero = zero_type != ElementType::Undefined ? "$2" : "0";
  if (inputs[1] != ElementType::Float32) return "";
  const auto* quantize = op.as<ops::QuantizeLinear>();
  if (quantize == nullptr) return ops::is_8bit(inputs[0]) ? text("rounded_product($0 - {}, $1)", zero) : "";
  const ops::QuantParams grid{.type = op.result_type(0, zero_type)};
  if (inputs[0] != ElementType::Float32 || !ops::is_8bit(grid.type) ||
      quantize->precision != ElementType::Undefined)
    return "";
  return text("fmin(fmax(rint(quotient($0, $1)) + {}, {}.0f), {}.0f)", zero, grid.lowest(), grid.highest());
}

/// Empty if there is none.
std::string value_of(const ir::Op& op, std::span<const ElementType> inputs) {
  if (const auto* leaky = op.as<ops::LeakyRelu>())
    return text("$0 < 0 ? {} * $0 : $0", literal(leaky->alpha));
  if (const auto* elu = op.as<ops::Elu>()) return text("$0 < 0 ? {} * expm1($0) : $0", literal(elu->alpha));
  if (const auto* hard = op.as<ops::HardSigmoid>())
    return text("unit_clamp({} * $0 + {})", literal(hard->alpha), literal(hard->beta));
  if (const auto* quick = op.as<ops::QuickGelu>())
    return times_sigmoid(text("{} * $0", literal(quick->alpha)));
  if (const auto* exact = op.as<ops::Gelu>()) return gelu(*exact);
  if (const auto* conversion = op.as<ops::Cast>()) return cast(inputs[0], conversion->to);
  if (const auto* normalization = op.as<ops::BatchNormalization>())
    return text("quotient($0 - $3, root($4 + {})) * $1 + $2", literal(normalization->epsilon));
  if (op.is<ops::QuantizeLinear, ops::DequantizeLinear>()) return quantizing(op, inputs);
  if (op.is<ops::Clip>()) return clip(inputs);
  if (op.is<ops::Pow>()) return power(inputs[0], inputs[1]);
  return plain_formula(op.name(), inputs.back());
}

}  // namespace

std::string plain_formula(std::string_view op, ElementType type) {
  const auto* entry = std::ranges::find(kEntries, op, &Entry::op);
  if (entry == std::end(kEntries)) return "";
  if (is_real(type) || entry->wrapping.empty()) return std::string(entry->formula);
  // The least integer over -1 overflows, which traps on some devices.
  const std::string_view guard = op == "Div" && is_signed_integer(type) ? "$1 == -1 ? -$U$0 : " : "";
  return replace_all(text("{}{}", guard, entry->wrapping), "$U", bit_width(type) == 64 ? "(u64)" : "(u32)");
}

std::optional<Formula> formula_of(const ir::Op& op, std::span<const ElementType> inputs) {
  std::string value = value_of(op, inputs);
  if (value.empty()) return std::nullopt;
  return Formula{std::move(value), op.is<ops::Div>() && !is_real(inputs[0]) ? "$1 == 0" : ""};
}

std::string substitute(std::string_view formula, std::span<const std::string> arguments) {
  std::string result(formula);
  for (size_t i = 0; i < arguments.size(); ++i)
    result = replace_all(std::move(result), text("${}", i), arguments[i]);
  return result;
}

}  // namespace graphopt::gpu::codegen
