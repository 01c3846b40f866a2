#include "ops/common/gemm_like.h"

#include <algorithm>

#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "passes/common/fusion.h"
#include "passes/quantize/rules.h"

// Convolutions and GEMMs of quantized tensors.

namespace graphopt::passes {
namespace {

bool varies_by_filter_alone(const Node& weights, size_t filter_axis) {
  const ops::Granularity granularity = weights.op().as<ops::DequantizeLinear>()->granularity;
  return std::ranges::all_of(weights.inputs().subspan(1), [&](const Value* parameter) {
    return parameter == nullptr || (has_one_element(parameter) && parameter->type().rank() <= 1) ||
           (granularity.block_size <= 0 &&
            ops::resolve_axis(granularity.axis, weights.output()->type().rank()) == filter_axis);
  });
}

/// The term as a constant with one number for each filter; null if it cannot be that.
Value* bias_of(Match& match, const Value* term, const ir::Dim& filters) {
  const Tensor real = dequantized_constant(term);
  if (!real || (real.size() != 1 && ir::Dim(real.shape().back()) != filters) ||
      (real.size() != 1 && std::ssize(real) != real.shape().back()))
    return nullptr;
  return match.constant(ops::expanded(real.reshaped({std::ssize(real)}), {filters.value()}));
}

/// An Add of a dequantized residual reads the quantized tensor directly.
void append_step(Fusion& fusion, const ir::OpPtr& op, std::span<Value* const> inputs, size_t running) {
  const auto term = op->is<ops::Add>() ? dequantized(inputs[1 - running]) : std::nullopt;
  if (term && !term->quantized->constant()) {
    fusion.then(ir::share(ops::DequantizedAdd(term->params)), Values{nullptr, term->quantized}, 0);
  } else {
    fusion.then(op, inputs, running);
  }
}

}  // namespace

std::vector<double> per_filter(const Value* parameter, int64_t filters) {
  return ops::Granularity{0}.per_element(parameter != nullptr ? parameter->constant()->tensor() : Tensor(),
                                         {filters});
}

std::string weights_objection(const Value* weights, size_t filter_axis, bool is_convolution) {
  constexpr int64_t kDeepest = INT32_MAX / (255 * 255);
  if (!weights->constant()) return "its second factor is no constant";
  if (!ops::is_8bit(weights->type().element())) return text("its weights are {}", weights->type().element());
  const Shape shape = weights->type().shape();
  if (is_convolution ? shape.size() < 3 || shape.size() > 4 : shape.size() != 2)
    return text("there is no integer kernel for weights of rank {}", shape.size());
  if (ops::size_of(shape) == 0) return "its weights are empty";
  if (ops::size_of(shape) / shape[filter_axis] > kDeepest) return "its sums could overflow 32 bits";
  return {};
}

IntegerOperands operands_of(Match& match) {
  const ir::Op& op = main_op(match.root().op());
  if (!op.is<ops::Conv, ops::MatMul, ops::Gemm>()) return {};
  const Values real_inputs = ir::to_values(main_inputs(match.root()));
  const ops::Gemm gemm = ops::gemm_attributes(op);
  const bool is_convolution = op.is<ops::Conv>();
  const Node* transpose = is_convolution ? nullptr : Match::producer<ops::Transpose>(real_inputs[1]);
  const bool swaps = transpose != nullptr && real_inputs[1]->type().rank() == 2 &&
                     transpose->op().as<ops::Transpose>()->order(2).front() == 1;
  const Node* weights = Match::producer<ops::DequantizeLinear>(swaps ? transpose->input(0) : real_inputs[1]);
  const bool has_quantized_input = Match::producer<ops::DequantizeLinear>(real_inputs[0]) != nullptr;
  if (weights == nullptr)
    return IntegerOperands::refused(has_quantized_input ? decline("its weights are not quantized")
                                                        : no_match());
  if (!has_quantized_input) return IntegerOperands::refused(decline("its input is not quantized"));
  const auto input = dequantized(real_inputs[0]);
  if (!input) return IntegerOperands::refused(decline("its input {}", kNoQuantParams));

  const size_t filter_axis = is_convolution || gemm.transpose_b != swaps ? 0 : 1;
  if (const std::string objection = weights_objection(weights->input(0), filter_axis, is_convolution);
      !objection.empty())
    return IntegerOperands::refused(decline("{}", objection));
  if (!std::ranges::all_of(weights->inputs(), ir::is_fixed) ||
      !varies_by_filter_alone(*weights, filter_axis) ||
      weights->input(1)->type().element() != ElementType::Float32)
    return IntegerOperands::refused(
        decline("its weights need constant float32 scales, at most one for each filter"));
  const bool has_bias = real_inputs.size() > 2 && real_inputs[2] != nullptr;
  if (gemm.transpose_a || gemm.alpha != 1 || (has_bias && gemm.beta != 1))
    return IntegerOperands::refused(decline("it has transA, alpha or beta"));
  Value* bias = has_bias ? bias_of(match, real_inputs[2], weights->input(0)->dims()[filter_axis]) : nullptr;
  if (has_bias && bias == nullptr)
    return IntegerOperands::refused(decline("its bias is no constant for each filter"));

  const Node& source = *real_inputs[0]->producer();
  return {*input,
          {input->quantized, weights->input(0), bias, weights->input(1), weights->input(2), source.input(1),
           source.input(2)},
          filter_axis};
}

Proposal make_integer_gemm(Match& match) {
  IntegerOperands operands = operands_of(match);
  if (operands.inputs.empty()) return std::move(operands.refusal);
  const Node& root = match.root();
  ops::QuantizedConv convolution;
  ops::QuantizedMatMul matmul;
  matmul.transpose_b = operands.filter_axis == 0;
  const auto* conv = main_op(root.op()).as<ops::Conv>();
  if (conv != nullptr) convolution.conv = *conv;
  Fusion fusion(conv != nullptr ? ir::share(convolution) : ir::share(matmul), std::move(operands.inputs));
  for (const ir::EpilogueStep& step : epilogue_of(root.op()))
    append_step(fusion, step.op, root.inputs().subspan(step.first_input, step.input_count),
                step.running_input);
  return fusion.add_to(match).output();
}

Proposal extend_integer_gemm(Match& match) {
  constexpr size_t kMostSteps = 8;
  const Node& root = match.root();
  const auto params = root.op().is<ops::QuantizeLinear>() ? quant_params_of(root) : std::nullopt;
  const bool takes_two = root.op().is<ops::Add, ops::QuantizedArithmetic>();
  if (!params && !takes_two && !root.op().is<ops::TableLookup>() && !root.op().traits().activation)
    return no_match();
  const bool is_on_floats = root.op().is<ops::Add>() || root.op().traits().activation;
  if (is_on_floats && !is_floating(root.output()->type().element())) return no_match();

  for (size_t running = 0; running < (takes_two ? 2 : 1); ++running) {
    const Value* result = root.input(running);
    const Node* head = result->producer();
    if (head == nullptr ||
        !main_op(head->op()).is<ops::QuantizedConv, ops::QuantizedMatMul, ops::DynamicQuantizeMatMul>() ||
        !result->is_read_once() || epilogue_of(head->op()).size() >= kMostSteps ||
        !result->type().same_dims(root.output()->type()))
      continue;
    if (root.op().is<ops::QuantizedArithmetic>() && root.input(0)->dims() != root.input(1)->dims()) continue;
    match.absorb(result);
    Fusion fusion(*head);
    if (params) {
      fusion.then(ir::share(ops::Quantize(*params)), Values{nullptr}, 0);
    } else {
      append_step(fusion, root.shared_op(), root.inputs(), running);
    }
    return fusion.add_to(match).output();
  }
  return no_match();
}

}  // namespace graphopt::passes
