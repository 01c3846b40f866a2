#include "ops/quantization/quantization.h"

#include <algorithm>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/quantization/integer_conv_matmul.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {

using Numbers = std::vector<double>;

void Granularity::check(const Inference& inference, size_t tensor, size_t parameter) const {
  if (!inference.has(parameter) ||
      (inference.rank(parameter) <= 1 && !product(inference.dims(parameter)).differs_from(1)))
    return;
  Dims wanted = inference.dims(tensor);
  Dim& length = wanted[resolve_axis(axis, wanted.size())];
  if (block_size <= 0) return inference.require_dims(parameter, {length});
  length = length.ceil_divide(block_size);
  inference.require_dims(parameter, wanted);
}

Numbers Granularity::per_element(const Tensor& parameter, const Shape& shape) const {
  const Numbers given = parameter ? read_elements<double>(parameter) : Numbers{0};
  Numbers all(size_of(shape), given.size() == 1 ? given[0] : 0);
  if (given.size() == 1) return all;
  const auto [outer, length, inner] = split_at(shape, resolve_axis(axis, shape.size()));
  const int64_t blocks = block_size > 0 ? (length - 1) / block_size + 1 : 0;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    const int64_t position = i / inner % length;
    all[i] = given[block_size > 0 ? (i / inner / length * blocks + position / block_size) * inner + i % inner
                                  : position];
  }
  return all;
}

Tensor Granularity::minus_zero_point(const Tensor& tensor, const Tensor& zero_point) const {
  Numbers values = read_elements<double>(tensor);
  const Numbers zeros = per_element(zero_point, tensor.shape());
  for (size_t i = 0; i < values.size(); ++i) values[i] -= zeros[i];
  return make_tensor(ElementType::Float64, tensor.shape(), values);
}

void write_quantized(Tensor& result, Numbers steps, const Numbers& zeros, bool saturate) {
  const ElementType type = result.type();
  if (is_narrow_float(type)) {
    for (size_t i = 0; i < steps.size(); ++i) steps[i] += zeros[i];
    return write_narrow(result, steps, {saturate});
  }
  const bool is_signed = is_signed_integer(type) || type == ElementType::Int4 || type == ElementType::Int2;
  const double range = std::ldexp(1, static_cast<int>(bit_width(type)));
  const double least = is_signed ? -range / 2 : 0;
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i] = std::clamp(std::nearbyint(steps[i]) + zeros[i], least, least + range - 1);
  write_elements(result, steps);
}

void check_same_type(const Inference& inference, size_t tensor, size_t zero_point) {
  if (inference.has(zero_point) && inference.element(zero_point) != inference.element(tensor))
    inference.reject("a tensor of {} cannot have a zero point of {}", inference.element(tensor),
                     inference.element(zero_point));
}

Fields QuantizeLinear::fields() {
  return {{"axis", granularity.axis},
          {"block_size", granularity.block_size},
          {"saturate", saturate},
          {"output_dtype", output_dtype},
          {"precision", precision}};
}

ElementType QuantizeLinear::result_type(size_t /*output*/, ElementType zero_point) const {
  if (zero_point != ElementType::Undefined) return zero_point;
  return output_dtype != ElementType::Undefined ? output_dtype : ElementType::UInt8;
}

void QuantizeLinear::infer(Inference& inference) const {
  for (const size_t parameter : {1, 2}) granularity.check(inference, 0, parameter);
  inference.set_dims(inference.dims(0));
}

// The quotient is rounded to the type in which it is stated to be computed, as that decides the ties.
void QuantizeLinear::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  Numbers steps = read_elements<double>(inputs[0]);
  const Numbers scales = granularity.per_element(inputs[1], shape);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] /= scales[i];
  const ElementType stated = precision != ElementType::Undefined ? precision : inputs[1].type();
  if (is_floating(stated)) steps = read_elements<double>(make_tensor(stated, shape, steps));
  write_quantized(outputs[0], std::move(steps), granularity.per_element(inputs[2], shape), saturate);
}

Fields DequantizeLinear::fields() {
  return {{"axis", granularity.axis}, {"block_size", granularity.block_size}, {"output_dtype", output_dtype}};
}

ElementType DequantizeLinear::result_type(size_t /*output*/, ElementType scale) const {
  if (output_dtype != ElementType::Undefined) return output_dtype;
  return is_floating(scale) ? scale : ElementType::Float32;
}

void DequantizeLinear::infer(Inference& inference) const {
  check_same_type(inference, 0, 2);
  for (const size_t parameter : {1, 2}) granularity.check(inference, 0, parameter);
  inference.set_dims(inference.dims(0));
}

void DequantizeLinear::compute(Inputs inputs, Outputs outputs) const {
  Numbers values = read_elements<double>(granularity.minus_zero_point(inputs[0], inputs[2]));
  const Numbers scales = granularity.per_element(inputs[1], inputs[0].shape());
  for (size_t i = 0; i < values.size(); ++i) values[i] *= scales[i];
  write_elements(outputs[0], values);
}

QuantParams QuantParams::spanning(float least, float greatest) {
  least = std::min(least, 0.0F);
  const float scale = (std::max(greatest, 0.0F) - least) / 255;
  if (!std::isnormal(scale)) return {};  // All zeros, for which any scale will do.
  return {scale, static_cast<int64_t>(std::nearbyint(std::min(-least / scale, 255.0F)))};
}

QuantParams QuantParams::as(ElementType other) const {
  QuantParams moved{scale, zero_point - lowest(), other};
  moved.zero_point += moved.lowest();
  return moved;
}

void DynamicQuantizeLinear::infer(Inference& inference) const {
  for (size_t i = 0; i < inference.output_count(); ++i)
    inference.set_dims(i == 0 ? inference.dims(0) : Dims(), i);
}

void DynamicQuantizeLinear::compute(Inputs inputs, Outputs outputs) const {
  Numbers steps = read_elements<double>(inputs[0]);
  const auto [least, greatest] = std::ranges::minmax(steps.empty() ? Numbers{0} : steps);
  const QuantParams params = QuantParams::spanning(static_cast<float>(least), static_cast<float>(greatest));
  for (double& step : steps) step = static_cast<float>(step) / params.scale;
  const auto zero_point = static_cast<double>(params.zero_point);
  write_quantized(outputs[0], steps, Numbers(steps.size(), zero_point));
  if (outputs.size() > 1) write_elements<double>(outputs[1], {params.scale});
  if (outputs.size() > 2) write_elements<double>(outputs[2], {zero_point});
}

void add_quantization_ops(Registry& registry) {
  registry.add<QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear, ConvInteger, QLinearConv,
               MatMulInteger, QLinearMatMul>();
}

}  // namespace graphopt::ops
