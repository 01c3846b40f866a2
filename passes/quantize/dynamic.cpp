#include <algorithm>

#include "ir/fused.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/cast.h"
#include "ops/quantization/integer_conv_matmul.h"
#include "passes/common/constants.h"
#include "passes/common/fusion.h"
#include "passes/quantize/quantize.h"
#include "passes/quantize/rules.h"

// Dynamic quantization: integer GEMMs whose scales are computed in each run.

namespace graphopt::passes {
namespace {

using In = ops::QuantizedGemmInputs;

/// Whether it is a constant with one number, or with one for each filter on the axis that broadcasts to them.
bool is_by_filter(const Value* factor, const Value* sums, size_t axis) {
  if (!factor->constant() || !fits_into(factor, sums)) return false;
  const size_t from_end = sums->type().rank() - axis;
  const ir::Dims& dims = factor->dims();
  return has_one_element(factor) ||
         (dims.size() >= from_end && product(dims) == dims[dims.size() - from_end]);
}

bool is_list(const Value* value) { return value->type().has_rank() && value->type().rank() <= 1; }

Proposal rescale(Match& match, target::IntegerSupport support) {
  const auto [real, scale] = match.operands(match.root());
  const Node* cast = match.absorb<ops::Cast>(real);
  const Node* node =
      cast != nullptr ? match.absorb<ops::MatMulInteger, ops::ConvInteger>(cast->input(0)) : nullptr;
  if (node == nullptr || !real->type().has_rank() || real->type().rank() == 0) return no_match();
  if (real->type().element() != ElementType::Float32) return decline("its result is not float32");
  const auto* integer_conv = node->op().as<ops::ConvInteger>();
  const size_t filter_axis = integer_conv != nullptr ? 0 : 1;
  if (const std::string objection = weights_objection(node->input(1), filter_axis, integer_conv != nullptr);
      !objection.empty())
    return decline("{}", objection);
  Value* input_zero = node->input(2);
  Value* weight_zero = node->input(3);
  const bool is_input_plain = ops::is_8bit(node->input(0)->type().element()) &&
                              (input_zero == nullptr || (is_list(input_zero) && has_one_element(input_zero)));
  const bool are_weights_plain =
      weight_zero == nullptr ||
      (weight_zero->constant() && is_list(weight_zero) &&
       (has_one_element(weight_zero) || weight_zero->dims()[0] == node->input(1)->dims()[filter_axis]));
  if (!is_input_plain || !are_weights_plain) return decline("its zero points vary by more than the filter");

  // The scale is the input's, the weights', or their product.
  const size_t axis = integer_conv != nullptr ? 1 : real->type().rank() - 1;
  Value* input_scale = match.scalar_like(real, 1);
  Value* weight_scale = input_scale;
  if (is_by_filter(scale, real, axis)) {
    weight_scale = scale;
  } else if (const Node* both = Match::producer<ops::Mul>(scale);
             both != nullptr && std::ranges::any_of(both->inputs(), ir::is_fixed)) {
    std::tie(input_scale, weight_scale) = match.operands(*both);
  } else {
    input_scale = scale;
  }
  if (!is_by_filter(weight_scale, real, axis) || !is_list(input_scale) || !has_one_element(input_scale))
    return decline("its scale varies by more than the filter");
  const Tensor scales = weight_scale->constant()->tensor();

  ops::QuantizedConv convolution;
  if (integer_conv != nullptr) convolution.conv = integer_conv->conv;
  const ir::OpPtr op = integer_conv != nullptr ? ir::share(convolution) : ir::share(ops::QuantizedMatMul());
  const Values inputs{
      node->input(0), node->input(1), nullptr,   match.constant(scales.reshaped({std::ssize(scales)})),
      weight_zero,    input_scale,    input_zero};
  return support == target::IntegerSupport::All ? match.add(op, inputs)
                                                : ir::add_decomposed(match, op, inputs)[0];
}

Proposal take_quantization(Match& match) {
  const auto* matmul = main_op(match.root().op()).as<ops::QuantizedMatMul>();
  if (matmul == nullptr) return no_match();
  Values inputs = ir::to_values(main_inputs(match.root()));
  const Node* quantize = match.absorb<ops::DynamicQuantizeLinear>(inputs[In::kInput]);
  if (quantize == nullptr) return no_match();
  inputs.resize(In::kInputZeroPoint + 1);
  if (!std::ranges::equal(quantize->outputs(),
                          Values{inputs[In::kInput], inputs[In::kInputScale], inputs[In::kInputZeroPoint]}))
    return decline("the product has another scale or zero point");
  if (matmul->transpose_b || quantize->input(0)->type().element() != ElementType::Float32) return no_match();
  inputs[In::kInput] = quantize->input(0);
  inputs.resize(In::kInputScale);
  return with_main(match, ops::DynamicQuantizeMatMul(), std::move(inputs));
}

}  // namespace

void fuse_integer_rescaling(PassRun& run) {
  apply_rules(run,
              {rule<ops::Mul>("rescaling",
                              [&](Match& match) { return rescale(match, run.backend.integer_support()); }),
               rule("epilogue", extend_integer_gemm)});
}

void fuse_dynamic_quantization(PassRun& run) {
  apply_rules(run, {rule<ops::QuantizedMatMul, ir::Fused>("quantization", take_quantization)});
}

}  // namespace graphopt::passes
