#include "ops/quantization/integer_conv_matmul.h"

#include <array>
#include <optional>

#include "ops/common/axes.h"
#include "ops/data_movement/index_map.h"
#include "ops/matmul/matmul.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

using Numbers = std::vector<double>;

/// The inputs that hold one operand. ConvInteger and MatMulInteger have no scales.
struct Factor {
  size_t values;
  size_t zero_point;
  std::optional<size_t> scale;
};
using Factors = std::array<Factor, 2>;

constexpr Factors kUnscaled{{{0, 2}, {1, 3}}};
constexpr Factors kScaled{{{0, 2, 1}, {3, 5, 4}}};
constexpr Granularity kByFilter{.axis = 0};

/// Infers the dimensions as `op` would for float operands of these shapes.
void infer_like_float(const ir::Op& op, Inference& inference, const Factors& factors) {
  for (const Factor& factor : factors) check_same_type(inference, factor.values, factor.zero_point);
  const ir::Fact left{{ElementType::Float64, inference.dims(factors[0].values)}};
  const ir::Fact right{{ElementType::Float64, inference.dims(factors[1].values)}};
  inference.set_dims(ir::infer(op, std::array{&left, &right}, 1)[0].type.dims());
}

void infer_convolution(const Conv& conv, Inference& inference, const Factors& factors) {
  infer_like_float(conv, inference, factors);
  inference.require_scalar(factors[0].zero_point);
  kByFilter.check(inference, factors[1].values, factors[1].zero_point);
}

Numbers convolve(const Conv& conv, Inputs inputs, const Factors& factors) {
  const auto centred = [&](const Factor& factor) {
    return kByFilter.minus_zero_point(inputs[factor.values], inputs[factor.zero_point]);
  };
  return read_elements<double>(
      ir::evaluate(conv, std::array{centred(factors[0]), centred(factors[1])}, 1)[0]);
}

/// The matrices less their zero points, and times their scales if they have any.
Tensor real(Inputs inputs, const Factor& factor, bool is_left) {
  const Shape& shape = inputs[factor.values].shape();
  const auto per_element = [&](const Tensor& parameter) {
    if (parameter.size() <= 1)
      return Granularity().per_element(parameter.size() == 1 ? parameter : Tensor(), shape);
    const bool is_by_row = is_left && parameter.shape().size() == 1;
    const Tensor shaped = is_by_row ? parameter.reshaped({parameter.shape()[0], 1}) : parameter;
    if (!broadcasts_into(ir::to_dims(shaped.shape()), ir::to_dims(shape)))
      fail(ErrorCode::InvalidModel, "the shape {} does not fit a factor of {}", parameter.shape(), shape);
    return read_elements<double>(expanded(shaped, shape));
  };
  Numbers values = read_elements<double>(inputs[factor.values]);
  const Numbers zeros = per_element(inputs[factor.zero_point]);
  const Numbers scales = factor.scale ? per_element(inputs[*factor.scale]) : Numbers(values.size(), 1);
  for (size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - zeros[i]) * scales[i];
  return make_tensor(ElementType::Float64, shape, values);
}

Numbers integer_matmul(Inputs inputs, const Factors& factors) {
  const std::array reals{real(inputs, factors[0], true), real(inputs, factors[1], false)};
  return read_elements<double>(ir::evaluate(MatMul(), reals, 1)[0]);
}

}  // namespace

void ConvInteger::infer(Inference& inference) const { infer_convolution(conv, inference, kUnscaled); }

void ConvInteger::compute(Inputs inputs, Outputs outputs) const {
  write_elements(outputs[0], convolve(conv, inputs, kUnscaled));
}

void QLinearConv::infer(Inference& inference) const {
  infer_convolution(conv, inference, kScaled);
  for (const size_t scalar : {1, 6, 7}) inference.require_scalar(scalar);
  for (const size_t parameter : {4, 8}) kByFilter.check(inference, 3, parameter);
}

void QLinearConv::compute(Inputs inputs, Outputs outputs) const {
  const auto by_channel = [&](size_t input) {
    return Granularity().per_element(inputs[input], outputs[0].shape());
  };
  const double ratio = read_scalar<double>(inputs[1]) / read_scalar<double>(inputs[6]);
  const Numbers scales = by_channel(4);
  const Numbers biases = by_channel(8);
  Numbers steps = convolve(conv, inputs, kScaled);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = (steps[i] + biases[i]) * scales[i] * ratio;
  write_quantized(outputs[0], std::move(steps), by_channel(7));
}

void MatMulInteger::infer(Inference& inference) const { infer_like_float(MatMul(), inference, kUnscaled); }

void MatMulInteger::compute(Inputs inputs, Outputs outputs) const {
  write_elements(outputs[0], integer_matmul(inputs, kUnscaled));
}

void QLinearMatMul::infer(Inference& inference) const { infer_like_float(MatMul(), inference, kScaled); }

void QLinearMatMul::compute(Inputs inputs, Outputs outputs) const {
  Numbers steps = integer_matmul(inputs, kScaled);
  const double scale = read_scalar<double>(inputs[6]);
  for (double& step : steps) step /= scale;
  write_quantized(outputs[0], std::move(steps), Numbers(outputs[0].size(), read_scalar<double>(inputs[7])));
}

}  // namespace graphopt::ops
