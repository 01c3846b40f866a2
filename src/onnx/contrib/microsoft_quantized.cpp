#include <algorithm>
#include <array>

#include "onnx/translate/translation.h"
#include "ops/common/axes.h"
#include "ops/registry.h"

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
  return node.plus(product, bias);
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

/// What is left of x when it has been quantized to its own range.
Value* dynamically_rounded(Translation& node, Value* x) {
  return node("DequantizeLinear", node.emit("DynamicQuantizeLinear", {x}, {}, 3));
}

/// One step of one direction of DynamicQuantizeLSTM, which quantizes the hidden state anew for each.
ir::Graph quantized_lstm_step(const Translation& node, int64_t direction, const Attributes& attributes) {
  constexpr size_t kScales = 8;
  ir::Graph body;
  Translation step({.origin = node.origin}, body);
  const auto input = [&](const char* name, ElementType type = ElementType::Float32) {
    return body.add_input(name, ir::Type(type, ir::Dims{1, ir::Dim::unknown(), ir::Dim::unknown()}));
  };
  const auto own = [&](size_t index) -> Value* {
    if (node.optional_input(index) == nullptr) return nullptr;
    if (!node.input(index)->constant()) node.refuse(ErrorCode::Unsupported, "its weights must be constant");
    return step("Gather", {body.add_constant(node.input(index)->constant()), step.constant(Ints{direction})});
  };
  const auto weights = [&](size_t index, size_t scale) {
    const auto as_row = [&](Value* x) {
      return step.reshape(step.cast(x, ElementType::Float32), step.constant(Ints{-1}));
    };
    node.input(scale + 1);
    Value* steps = step("Sub", {step.cast(own(index), ElementType::Float32), as_row(own(scale + 1))});
    return step.transpose(step("Mul", {steps, as_row(own(scale))}), {0, 2, 1});
  };
  Value* hidden = input("hidden");
  Value* cell = input("cell");
  Value* x = input("x");
  Value* is_active = input("is_active", ElementType::Bool);
  const Values next = step.emit("LSTM",
                                {x, weights(1, kScales), weights(2, kScales + 2), own(3), nullptr,
                                 dynamically_rounded(step, hidden), cell, own(7)},
                                attributes, 3);
  body.add_output("next_hidden", step("Where", {is_active, next[1], hidden}));
  body.add_output("next_cell", step("Where", {is_active, next[2], cell}));
  body.add_output("y", step("Where", {is_active, next[1], step.scalar_like(hidden, 0)}));
  return body;
}

/// Inputs: those of LSTM, with W and R transposed, and then a scale and a zero point for each of the two.
Values dynamic_quantize_lstm(Translation& node) {
  const auto direction = node.take<std::string>("direction", "forward");
  if (direction != "forward" && direction != "reverse" && direction != "bidirectional")
    node.refuse(ErrorCode::InvalidModel, "direction cannot be {}", quote(direction));
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const auto activations = node.take("activations", ir::Strings{});
  if (directions == 2 && (node.take("activation_alpha") || node.take("activation_beta") ||
                          !std::ranges::equal(std::span(activations).first(activations.size() / 2),
                                              std::span(activations).subspan(activations.size() / 2))))
    node.refuse(ErrorCode::Unsupported, "its directions must have the same activations, without parameters");
  Attributes attributes = std::exchange(node.attributes, {});
  if (!activations.empty()) attributes.emplace_back("activations", activations);
  for (const size_t required : {1, 8, 10}) node.input(required);

  Value* x = dynamically_rounded(node, node.input(0));
  Value* steps = node.size(x, 0);
  Value* batch = node.size(x, 1);
  Value* lengths = node.optional_input(4) != nullptr ? node.cast(node.input(4), ElementType::Int64)
                                                     : node("Expand", {steps, batch});
  Value* is_active = node("Less", {node.unsqueeze(node.count_up(node.constant(int64_t{0}), steps), {1, 2, 3}),
                                   node.unsqueeze(lengths, {1})});
  Value* zeros =
      node("ConstantOfShape", {node.list({node.constant(Ints{1}), batch, node.size(node.input(2), 1)})});
  std::array<Values, 3> parts;
  for (int64_t way = 0; way < directions; ++way) {
    const auto in_order = [&](Value* sequences) {
      return way == 1 || direction == "reverse" ? node("ReverseSequence", {sequences, lengths}) : sequences;
    };
    const auto first = [&](size_t input) {
      return node.optional_input(input) != nullptr
                 ? node("Gather", {node.input(input), node.constant(Ints{way})})
                 : zeros;
    };
    const ir::OpPtr scan =
        ir::with_bodies(ops::named("Scan", {{"num_scan_inputs", int64_t{2}}}),
                        {std::make_shared<const ir::Graph>(quantized_lstm_step(node, way, attributes))});
    const Values results =
        node.emit(scan, {first(5), first(6), node.unsqueeze(in_order(x), {1}), is_active}, 3);
    parts[0].push_back(node.unsqueeze(in_order(node("Squeeze", {results[2], node.constant(Ints{1})})), {1}));
    parts[1].push_back(results[0]);
    parts[2].push_back(results[1]);
  }
  return {node("Concat", parts[0], {{"axis", int64_t{1}}}), node.list(parts[1]), node.list(parts[2])};
}

Values same_op(Translation& node) { return node.emit_self(); }

}  // namespace

Translators microsoft_quantized_translators() {
  return {{"DequantizeLinear", same_op},
          {"DynamicQuantizeLSTM", dynamic_quantize_lstm},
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
