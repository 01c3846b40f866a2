#include "ops/quantization/quantized.h"

#include <algorithm>
#include <iterator>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/cast.h"
#include "ops/matmul/matmul.h"
#include "ops/registry.h"

namespace graphopt::ops {

using ir::Builder;
using ir::Value;
using ir::Values;

namespace {

using In = QuantizedGemmInputs;

Values with_params(Builder& build, Value* value, const QuantParams& params) {
  if (!is_8bit(params.type) || params.zero_point < params.lowest() || params.zero_point > params.highest())
    fail(ErrorCode::InvalidModel, "{} with the zero point {} is not an 8-bit quantization", params.type,
         params.zero_point);
  return {value, build.constant(make_scalar(ElementType::Float32, params.scale)),
          build.constant(make_scalar(params.type, static_cast<double>(params.zero_point)))};
}

Fields joined_fields(Fields first, const Fields& second) {
  std::ranges::copy(second, std::back_inserter(first));
  return first;
}

Value* real_image(Builder& build, const Values& inputs) {
  return build.add(DequantizeLinear(),
                   {inputs[In::kInput], inputs[In::kInputScale], inputs[In::kInputZeroPoint]});
}

Value* real_weights(Builder& build, const Values& inputs, int64_t filter_axis) {
  return build.add(DequantizeLinear(filter_axis),
                   {inputs[In::kWeights], inputs[In::kWeightScale], inputs[In::kWeightZeroPoint]});
}

}  // namespace

Value* add_quantize_linear(Builder& build, Value* real, const QuantParams& params) {
  return build.add(QuantizeLinear(), with_params(build, real, params));
}

Value* add_dequantize_linear(Builder& build, Value* quantized, const QuantParams& params) {
  return build.add(DequantizeLinear(), with_params(build, quantized, params));
}

void Quantize::infer(Inference& inference) const {
  if (inference.element(0) != ElementType::Float32 || !is_8bit(to.type))
    inference.reject("it cannot make {} of {}", to.type, inference.element(0));
  infer_broadcast(inference);
}

Value* Quantize::decompose(Builder& build, const Values& inputs) const {
  return add_quantize_linear(build, inputs[0], to);
}

Value* DequantizedAdd::decompose(Builder& build, const Values& inputs) const {
  return build.add(Add(), {inputs[0], add_dequantize_linear(build, inputs[1], from)});
}

void TableLookup::infer(Inference& inference) const {
  if (!is_8bit(inference.element(0)) || !is_8bit(table.type()) || table.shape() != Shape{kEntries})
    inference.reject("it needs bytes, and a table of {}", kEntries);
  infer_broadcast(inference);
}

// A negative index counts from the end, which is where its bits point.
Value* TableLookup::decompose(Builder& build, const Values& inputs) const {
  return build.add(Gather(), {build.constant(table), build.add(Cast(ElementType::Int32), {inputs[0]})});
}

Fields QuantizedArithmetic::fields() {
  return {{"kind", kind, kKinds},
          {"a_scale", a.scale},
          {"a_zero_point", a.zero_point},
          {"a_type", a.type},
          {"b_scale", b.scale},
          {"b_zero_point", b.zero_point},
          {"b_type", b.type},
          {"low", low},
          {"high", high},
          {"scale", to.scale},
          {"zero_point", to.zero_point},
          {"type", to.type}};
}

Value* QuantizedArithmetic::decompose(Builder& build, const Values& inputs) const {
  Value* result =
      build.add(named(kKinds[static_cast<size_t>(kind)]),
                {add_dequantize_linear(build, inputs[0], a), add_dequantize_linear(build, inputs[1], b)});
  if (low > -INFINITY || high < INFINITY)
    result = build.add(Clip(), {result, build.scalar_like(result, low), build.scalar_like(result, high)});
  return add_quantize_linear(build, result, to);
}

Fields QuantizedAveragePool::fields() {
  return joined_fields(pool.fields(), {{"x_scale", from.scale},
                                       {"x_zero_point", from.zero_point},
                                       {"x_type", from.type},
                                       {"scale", to.scale},
                                       {"zero_point", to.zero_point},
                                       {"type", to.type}});
}

Value* QuantizedAveragePool::decompose(Builder& build, const Values& inputs) const {
  const ir::OpPtr op = pool.window.kernel_shape.empty() ? named("GlobalAveragePool") : ir::share(pool);
  return add_quantize_linear(build, build.add(op, {add_dequantize_linear(build, inputs[0], from)}), to);
}

Signature QuantizedGemmInputs::signature() {
  return {.inputs = {kSmallIntegers, kSmallIntegers, kParameter.optional(), kParameter,
                     kSmallIntegers.optional(), kParameter, kSmallIntegers.optional()},
          .traits = {.gemm_like = true, .quantized = true}};
}

Signature QuantizedConv::describe() {
  Signature signature = QuantizedGemmInputs::signature();
  signature.traits.layout_sensitive = true;
  return signature;
}

Value* QuantizedConv::decompose(Builder& build, const Values& inputs) const {
  return build.add(conv, {real_image(build, inputs), real_weights(build, inputs, 0), inputs[In::kBias]});
}

// A run applies this rule whenever a size changes, and decomposing takes ten times as long.
void QuantizedMatMul::infer(Inference& inference) const {
  inference.require_rank(In::kWeights, 2);
  for (const ir::Fact* input : inference.inputs()) {
    if (input != nullptr && is_floating(input->type.element()) &&
        input->type.element() != ElementType::Float32)
      inference.reject("it computes in float32, not in {}", input->type.element());
  }
  const size_t filter_axis = transpose_b ? 0 : 1;
  check_same_type(inference, In::kInput, In::kInputZeroPoint);
  check_same_type(inference, In::kWeights, In::kWeightZeroPoint);
  for (const size_t parameter : {In::kInputScale, In::kInputZeroPoint})
    Granularity().check(inference, In::kInput, parameter);
  for (const size_t parameter : {In::kWeightScale, In::kWeightZeroPoint})
    Granularity{static_cast<int64_t>(filter_axis)}.check(inference, In::kWeights, parameter);

  const Dims& weights = inference.dims(In::kWeights);
  Dims dims = inference.dims(In::kInput);
  if (dims.empty()) inference.reject("a scalar cannot be a factor");
  inference.unify(dims.back(), weights[1 - filter_axis], "the inner dimensions");
  dims.back() = weights[filter_axis];
  inference.set_dims(inference.has(In::kBias) ? broadcast(dims, inference.dims(In::kBias)) : std::move(dims));
}

Value* QuantizedMatMul::decompose(Builder& build, const Values& inputs) const {
  Value* a = real_image(build, inputs);
  Value* b = real_weights(build, inputs, transpose_b ? 0 : 1);
  Value* result = build.add(MatMul(), {a, transpose_b ? build.add(Transpose(), {b}) : b});
  return inputs[In::kBias] != nullptr ? build.add(Add(), {result, inputs[In::kBias]}) : result;
}

Signature DynamicQuantizeMatMul::describe() {
  Signature signature = QuantizedGemmInputs::signature();
  signature.inputs[In::kInput] = kParameter;
  signature.inputs.resize(In::kInputScale);
  return signature;
}

void DynamicQuantizeMatMul::infer(Inference& inference) const { QuantizedMatMul().infer(inference); }

Value* DynamicQuantizeMatMul::decompose(Builder& build, const Values& inputs) const {
  const ir::Node& image = build.add_node(ir::share(DynamicQuantizeLinear()), {inputs[In::kInput]}, 3);
  Values all = inputs;
  all[In::kInput] = image.output(0);
  all.insert(all.end(), {image.output(1), image.output(2)});
  return QuantizedMatMul().decompose(build, all);
}

Value* ByteConv::decompose(Builder& build, const Values& inputs) const {
  const Cast to_real(ElementType::Float32);
  return build.add(conv, {build.add(to_real, {inputs[0]}), build.add(to_real, {inputs[1]})});
}

void add_quantized_ops(Registry& registry) {
  registry.add<Quantize, DequantizedAdd, TableLookup, QuantizedArithmetic, QuantizedAveragePool,
               QuantizedConv, QuantizedMatMul, DynamicQuantizeMatMul, ByteConv>();
}

}  // namespace graphopt::ops
