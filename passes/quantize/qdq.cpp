#include "ir/fused.h"
#include "ops/matmul/matmul.h"
#include "ops/quantization/integer_conv_matmul.h"
#include "passes/quantize/quantize.h"
#include "passes/quantize/rules.h"

namespace graphopt::passes {
namespace {

/// Weights that no integer op has taken are dequantized once, not in every run.
Proposal dequantize_weights(Match& match) {
  Tensor real = dequantized_constant(match.root().output());
  return real ? Proposal(match.constant(std::move(real))) : no_match();
}

Proposal drop_second_pair(Match& match) {
  const Node* quantize = Match::producer<ops::QuantizeLinear>(match.root().input(0));
  const Node* first =
      quantize != nullptr ? Match::producer<ops::DequantizeLinear>(quantize->input(0)) : nullptr;
  if (first == nullptr) return no_match();
  if (!quant_params_of(*first) || !quant_params_of(*quantize) || !quant_params_of(match.root()))
    return decline("a pair {}", kNoQuantParams);
  const auto through = [](const Node& node, const Tensor& tensor) {
    return evaluate_on(node, [&](const Value* /*input*/) { return tensor; });
  };
  if (first->input(0)->constant()) return no_match();
  const Tensor before = through(*first, all_8bit_values(first->input(0)->type().element()));
  return identical(through(match.root(), through(*quantize, before)), before)
             ? Proposal(first->output())
             : decline("the second pair changes some values");
}

/// Whether a QLinearMatMul multiplies bytes that cannot be prepacked. It is exact as it is, and would be
/// decomposed into floats.
bool has_no_weights(const Node& matmul) {
  const Value* b = matmul.input(3);
  return ops::is_8bit(matmul.input(0)->type().element()) && ops::is_8bit(b->type().element()) &&
         ops::is_8bit(matmul.output()->type().element()) && !(ir::is_fixed(b) && b->type().rank() == 2);
}

}  // namespace

void remove_double_pairs(PassRun& run) {
  apply_rules(run, {rule<ops::DequantizeLinear>("second pair", drop_second_pair)});
}

void fuse_quantized(PassRun& run) {
  using namespace ops;
  const target::IntegerSupport support = run.backend.integer_support();
  const auto qlinear_matmul = [&](Match& match) {
    return support == target::IntegerSupport::All && has_no_weights(match.root())
               ? no_match()
               : decompose_qlinear_matmul(match);
  };
  apply_rules(run, {rule<QLinearConv>("QLinearConv", decompose_qlinear_conv),
                    rule<QLinearMatMul>("QLinearMatMul", qlinear_matmul)});
  if (support == target::IntegerSupport::All) {
    apply_rules(
        run,
        {rule<Conv, MatMul, Gemm, ir::Fused>("product", make_integer_gemm),
         rule<QuantizeLinear>("table", make_lut), rule<QuantizeLinear>("arithmetic", make_arithmetic),
         rule<QuantizeLinear>("average", make_average_pool), rule<QuantizeLinear>("concat", concat_quantized),
         rule("movement", move_quantized), rule("epilogue", extend_integer_gemm)});
  } else if (support == target::IntegerSupport::Convolutions) {
    apply_rules(run, {rule<DequantizeLinear>("signed bytes", make_signed),
                      rule<Conv, ir::Fused>("byte convolution", make_int8_conv)});
    // These hide a QuantizeLinear, so they wait until it is signed.
    apply_rules(run, {rule<QuantizeLinear>("requantization", requantize_int8_conv),
                      rule<QuantizeLinear>("arithmetic", make_arithmetic)});
  }
}

void dequantize_float_weights(PassRun& run) {
  apply_rules(run, {rule<ops::DequantizeLinear>("float weights", dequantize_weights)});
}

}  // namespace graphopt::passes
