#include <algorithm>
#include <array>

#include "ops/matmul/matmul.h"
#include "ops/quantization/integer_conv_matmul.h"
#include "passes/quantize/rules.h"

// QLinearConv and QLinearMatMul, which share their first eight inputs, are brought into the QDQ form.

namespace graphopt::passes {
namespace {

bool has_plain_parameters(const Node& node, int64_t filter_axis) {
  const auto is_number = [&](size_t input) {
    return node.input(input)->constant() && node.input(input)->type().rank() <= 1 &&
           has_one_element(node.input(input));
  };
  const ir::Dims& weights = node.input(3)->dims();
  const auto is_by_filter = [&](size_t input) {
    return is_number(input) ||
           (node.input(input)->constant() && weights.size() > 1 &&
            node.input(input)->dims() == ir::Dims{filter_axis == 0 ? weights.front() : weights.back()});
  };
  const auto is_float = [&](size_t input) {
    return node.input(input)->type().element() == ElementType::Float32;
  };
  return std::ranges::all_of(std::array{1, 2, 6, 7}, is_number) &&
         std::ranges::all_of(std::array{4, 5}, is_by_filter) &&
         std::ranges::all_of(std::array{1, 4, 6}, is_float);
}

Proposal decline_parameters() {
  return decline("its scales must be float32 constants that vary only by filter");
}

Value* dequantized_operand(Match& match, size_t first, int64_t axis) {
  const auto inputs = match.root().inputs().subspan(first, 3);
  return match.add(ops::DequantizeLinear(axis), {inputs.begin(), inputs.end()});
}

Value* quantized_result(Match& match, Value* real) {
  return match.add(ops::QuantizeLinear(), {real, match.root().input(6), match.root().input(7)});
}

}  // namespace

Proposal decompose_qlinear_conv(Match& match) {
  const Node& node = match.root();
  if (!node.output()->type().has_rank()) return decline("the rank of its input is unknown");
  if (!has_plain_parameters(node, 0)) return decline_parameters();
  if (!is_fixed(node.input(3)) || !is_fixed(node.input(8))) return decline("its weights or its bias vary");
  Value* bias = nullptr;
  if (node.input(8) != nullptr) {
    const int64_t filters = node.input(3)->dims()[0].value();
    std::vector<double> biases = per_filter(node.input(8), filters);
    const std::vector<double> scales = per_filter(node.input(4), filters);
    const auto input_scale = read_scalar<double>(node.input(1)->constant()->tensor());
    for (size_t i = 0; i < biases.size(); ++i) biases[i] *= scales[i] * input_scale;
    bias = match.constant(make_tensor(ElementType::Float32, {filters}, biases));
  }
  return quantized_result(
      match, match.add(node.op().as<ops::QLinearConv>()->conv,
                       {dequantized_operand(match, 0, 1), dequantized_operand(match, 3, 0), bias}));
}

Proposal decompose_qlinear_matmul(Match& match) {
  if (!has_plain_parameters(match.root(), -1)) return decline_parameters();
  return quantized_result(
      match, match.add(ops::MatMul(), {dequantized_operand(match, 0, 1), dequantized_operand(match, 3, -1)}));
}

}  // namespace graphopt::passes
