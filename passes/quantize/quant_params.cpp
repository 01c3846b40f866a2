#include "passes/quantize/quant_params.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace graphopt::passes {

std::optional<QuantParams> quant_params_of(const Node& conversion) {
  const auto* quantize = conversion.op().as<ops::QuantizeLinear>();
  const Value* real = quantize != nullptr ? conversion.input(0) : conversion.output();
  const Value* quantized = quantize != nullptr ? conversion.output() : conversion.input(0);
  const auto is_number = [](const Value* value) {
    return value == nullptr || (value->constant() && has_one_element(value));
  };
  if (real->type().element() != ElementType::Float32 || !ops::is_8bit(quantized->type().element()) ||
      !std::ranges::all_of(conversion.inputs().subspan(1), is_number) ||
      conversion.input(1)->type().element() != ElementType::Float32 ||
      (quantize != nullptr && quantize->precision != ElementType::Undefined))
    return std::nullopt;
  const Value* zero_point = conversion.input(2);
  const QuantParams params{static_cast<float>(read_scalar<double>(conversion.input(1)->constant()->tensor())),
                           zero_point != nullptr ? read_scalar<int64_t>(zero_point->constant()->tensor()) : 0,
                           quantized->type().element()};
  // Kernels take products and quotients of scales, which must stay normal numbers.
  constexpr float kWidest = 1e12F;
  return params.scale > 1 / kWidest && params.scale < kWidest ? std::optional(params) : std::nullopt;
}

std::optional<Dequantized> dequantized(const Value* real) {
  const Node* node = Match::producer<ops::DequantizeLinear>(real);
  const auto params = node != nullptr ? quant_params_of(*node) : std::nullopt;
  return params ? std::optional(Dequantized{node->input(0), *params}) : std::nullopt;
}

Tensor all_8bit_values(ElementType type) {
  std::vector<int64_t> bits(ops::TableLookup::kEntries);
  std::iota(bits.begin(), bits.end(), 0);
  return make_tensor(type, {ops::TableLookup::kEntries}, bits);
}

Tensor evaluate_on(const Node& node, absl::FunctionRef<Tensor(const Value*)> tensor_of) {
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs()) {
    if (input == nullptr) {
      inputs.emplace_back();
    } else if (!inputs.emplace_back(input->constant() ? input->constant()->tensor() : tensor_of(input))) {
      return {};
    }
  }
  return ir::evaluate(node.op(), inputs, 1)[0];
}

Tensor dequantized_constant(const Value* value) {
  if (value->constant()) return value->constant()->tensor();
  const Node* node = Match::producer<ops::DequantizeLinear>(value);
  if (node == nullptr || !std::ranges::all_of(node->inputs(), ir::is_fixed)) return {};
  return evaluate_on(*node, [](const Value* /*input*/) { return Tensor(); });
}

}  // namespace graphopt::passes
