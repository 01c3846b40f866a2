#include <algorithm>

#include "onnx/translate/translation.h"
#include "ops/common/axes.h"

// The quantized ops of com.microsoft. Each becomes its float op between DequantizeLinear and QuantizeLinear,
// or MatMulInteger, so that the passes meet fewer forms.

namespace graphopt::importer {
namespace {

/// Of the tensor at `first`, which its scale and zero point follow.
Value* real(Translation& node, size_t first, int64_t axis = 1) {
  return node("DequantizeLinear", {node.input(first), node.input(first + 1), node.optional_input(first + 2)},
              {{"axis", axis}});
}

/// With no zero point, the result has the type of `model`.
Value* quantized(Translation& node, Value* result, size_t scale, const Value* model) {
  Value* zero_point = node.optional_input(scale + 1);
  return node("QuantizeLinear",
              {result, node.input(scale), zero_point != nullptr ? zero_point : node.scalar_like(model, 0)});
}

std::string float_name(const Translation& node) { return node.op.substr(std::string_view("QLinear").size()); }

Values binary(Translation& node) {
  return {quantized(node, node(float_name(node), {real(node, 0), real(node, 3)}), 6, node.input(0))};
}

Value* applied(Translation& node, Value* x) {
  return node(float_name(node), {x}, std::exchange(node.attributes, {}));
}

Values unary(Translation& node) { return {quantized(node, applied(node, real(node, 0)), 3, node.input(0))}; }

Values pool(Translation& node) {
  if (node.take_int("channels_last", 0) == 0) return unary(node);
  Ints first = ops::first_integers(std::max<int64_t>(node.rank_of(node.input(0)), 2));
  Ints last = first;
  std::rotate(first.begin() + 1, first.end() - 1, first.end());
  std::rotate(last.begin() + 1, last.begin() + 2, last.end());
  Value* pooled = applied(node, node.transpose(real(node, 0), first));
  return {node.transpose(quantized(node, pooled, 3, node.input(0)), last)};
}

/// Its `opset` says whose Softmax it is: before 13, that took all the axes from `axis` on as one.
Values quantized_softmax(Translation& node) {
  constexpr int64_t kOneAxis = 13;
  if (node.take_int("opset", kOneAxis) >= kOneAxis) return unary(node);
  Value* rows = node("Flatten", {real(node, 0)}, {{"axis", node.take_int("axis", -1)}});
  return {node.reshape_like(quantized(node, node("Softmax", {rows}), 3, node.input(0)), node.input(0))};
}

Values concat(Translation& node) {
  Values parts;
  for (size_t first = 2; first < node.inputs.size(); first += 3) parts.push_back(real(node, first));
  return {quantized(node, node("Concat", parts, std::exchange(node.attributes, {})), 0, node.input(2))};
}

Values where(Translation& node) {
  return {quantized(node, node("Where", {node.input(0), real(node, 1), real(node, 4)}), 7, node.input(1))};
}

/// The int32 bias has the scale of the sums. Without an output scale, the result is float.
Values gemm(Translation& node) {
  const int64_t transpose_b = node.take_int("transB", 0);
  const float alpha = node.take("alpha", 1.0F);
  Value* addend = node.optional_input(6);
  if (addend != nullptr) {
    addend =
        node("Mul", {node.cast(addend, ElementType::Float32), node("Mul", {node.input(1), node.input(4)})});
  }
  Value* result = node(
      "Gemm", {real(node, 0), real(node, 3, transpose_b != 0 ? 0 : 1), addend},
      {{"alpha", alpha}, {"beta", alpha}, {"transA", node.take_int("transA", 0)}, {"transB", transpose_b}});
  return {node.optional_input(7) != nullptr ? quantized(node, result, 7, node.input(0)) : result};
}

Value* scaled_matmul(Translation& node, Values factors, Values scales, Value* bias) {
  Value* sums = node.cast(node("MatMulInteger", std::move(factors)), scales[0]->type().element());
  Value* product = node("Mul", {sums, node("Mul", std::move(scales))});
  return bias != nullptr ? node("Add", {product, bias}) : product;
}

Values matmul_integer_to_float(Translation& node) {
  return {scaled_matmul(node, {node.input(0), node.input(1), node.optional_input(4), node.optional_input(5)},
                        {node.input(2), node.input(3)}, node.optional_input(6))};
}

Values dynamic_quantize_matmul(Translation& node) {
  const Values left = node.emit("DynamicQuantizeLinear", {node.input(0)}, {}, 3);
  return {scaled_matmul(node, {left[0], node.input(1), left[2], node.optional_input(3)},
                        {left[1], node.input(2)}, node.optional_input(4))};
}

Values same_op(Translation& node) { return node.emit_self(); }

}  // namespace

Translators microsoft_quantized_translators() {
  return {{"DequantizeLinear", same_op},
          {"DynamicQuantizeMatMul", dynamic_quantize_matmul},
          {"MatMulIntegerToFloat", matmul_integer_to_float},
          {"QGemm", gemm},
          {"QLinearAdd", binary},
          {"QLinearAveragePool", pool},
          {"QLinearConcat", concat},
          {"QLinearGlobalAveragePool", pool},
          {"QLinearLeakyRelu", unary},
          {"QLinearMul", binary},
          {"QLinearSigmoid", unary},
          {"QLinearSoftmax", quantized_softmax},
          {"QLinearWhere", where},
          {"QuantizeLinear", same_op}};
}

}  // namespace graphopt::importer
