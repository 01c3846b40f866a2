#include "gpu/codegen/formulas.h"

#include <array>

#include "base/format.h"
#include "gpu/codegen/formula_text.h"
#include "gpu/codegen/scalars.h"
#include "ops/data_movement/identity.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/elementwise.h"
#include "ops/normalization/normalization.h"
#include "ops/quantization/quantization.h"
#include "ops/quantization/quantized.h"
#include "ops/registry.h"

namespace graphopt::gpu::codegen {
namespace {

std::string cast(ElementType from, ElementType to) {
  if (to == ElementType::Bool) return "$0 != 0";
  if (!is_real(from) || is_real(to)) return "$0";
  return to == ElementType::UInt64 ? "saturate_u64($0)" : "saturate_i64($0)";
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

std::string quantized(std::string_view real, const ops::QuantParams& to) {
  return text("fmin(fmax(rint(quotient({}, {})) + {}.0f, {}.0f), {}.0f)", real, literal(to.scale),
              to.zero_point, to.lowest(), to.highest());
}

std::string quantized_arithmetic(const ops::QuantizedArithmetic& op) {
  const auto real = [](int input, const ops::QuantParams& from) {
    return text("rounded_product(${} - ({}), {})", input, from.zero_point, literal(from.scale));
  };
  const std::string result = substitute(
      plain_formula(ops::QuantizedArithmetic::kKinds[static_cast<size_t>(op.kind)], ElementType::Float32),
      std::array{real(0, op.a), real(1, op.b)});
  return quantized(text("fmin(fmax({}, {}), {})", result, literal(op.low), literal(op.high)), op.to);
}

/// For the pointwise ops that no formula defines. Empty if there is none.
std::string value_of(const ir::Op& op, std::span<const ElementType> inputs) {
  if (op.is<ops::Identity>()) return "$0";
  if (const auto* conversion = op.as<ops::Cast>()) return cast(inputs[0], conversion->to);
  if (const auto* normalization = op.as<ops::BatchNormalization>())
    return text("quotient($0 - $3, root($4 + {})) * $1 + $2", literal(normalization->epsilon));
  if (op.is<ops::QuantizeLinear, ops::DequantizeLinear>()) return quantizing(op, inputs);
  if (const auto* quantize = op.as<ops::Quantize>()) return quantized("$0", quantize->to);
  if (const auto* arithmetic = op.as<ops::QuantizedArithmetic>()) return quantized_arithmetic(*arithmetic);
  return "";
}

}  // namespace

std::string plain_formula(std::string_view op, ElementType type) {
  if (type == ElementType::Bool && op == "Add") op = "Or";
  return formula_of(*ops::named(op), std::array{type, type}).value_or(Formula()).value;
}

std::optional<Formula> formula_of(const ir::Op& op, std::span<const ElementType> inputs) {
  if (const auto* traceable = ops::as_formula_op(op)) return printed_formula(traceable->formula_for(inputs));
  std::string value = value_of(op, inputs);
  return value.empty() ? std::nullopt : std::optional(Formula{std::move(value)});
}

std::string substitute(std::string_view formula, std::span<const std::string> arguments) {
  std::string result;
  for (size_t at = 0; at < formula.size(); ++at) {
    const size_t index =
        formula[at] == '$' && at + 1 < formula.size() ? static_cast<size_t>(formula[at + 1] - '0') : SIZE_MAX;
    if (index < arguments.size()) {
      result += arguments[index];
      ++at;
    } else {
      result += formula[at];
    }
  }
  return result;
}

}  // namespace graphopt::gpu::codegen
