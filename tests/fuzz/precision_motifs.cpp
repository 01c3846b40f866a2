#include <cmath>

#include "fuzz/motifs.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// Tensors are small here, as the draft rejects one in which any element is near a tie.

namespace graphopt::fuzz {
namespace {

using enum ElementType;

ElementType any_8bit_type(Draft& d) { return d.one_of({UInt8, Int8}); }

Value* bytes(Draft& d, ElementType type, const Shape& shape, int64_t low = 0, int64_t high = 255) {
  std::vector<int64_t> values(element_count(shape));
  for (int64_t& value : values) value = d.between(low, high) - (type == Int8 ? 128 : 0);
  return d.constant(make_tensor(type, shape, values));
}

/// A scale and a zero point.
struct QuantParams {
  Value* scale;
  Value* zero;

  static QuantParams any(Draft& d, ElementType type) {
    return {d.weights({}, 0.02, 0.06), bytes(d, type, {}, 60, 190)};
  }
  static QuantParams any(Draft& d) { return any(d, any_8bit_type(d)); }

  Value* quantize(Draft& d, Value* x) const { return d("QuantizeLinear", {x, scale, zero}); }
  Value* dequantize(Draft& d, Value* x) const { return d("DequantizeLinear", {x, scale, zero}); }
  Value* round(Draft& d, Value* x) const { return dequantize(d, quantize(d, x)); }
};

Value* rounded(Draft& d, Value* x) { return QuantParams::any(d).round(d, x); }

/// An 8-bit tensor, its scale and its zero point.
Values quantized_weights(Draft& d, const Shape& shape, size_t filter_axis, int64_t reach = 127) {
  const ElementType type = any_8bit_type(d);
  const Shape by_filter = d.chance(3) ? Shape{} : Shape{shape[filter_axis]};
  const bool is_centred = d.chance(2);
  return {bytes(d, type, shape, 127 - reach, 128 + reach), d.weights(by_filter, 0.002, 0.005),
          bytes(d, type, by_filter, 128 - (is_centred ? 0 : reach / 4), 128)};
}

Value* real_weights(Draft& d, const Shape& shape, size_t filter_axis) {
  if (d.chance(15)) filter_axis = 1 - filter_axis;
  return d("DequantizeLinear", quantized_weights(d, shape, filter_axis),
           {{"axis", static_cast<int64_t>(filter_axis)}});
}

Value* small_image(Draft& d) {
  d.use(Float32);
  return d.tensor_of({d.chance(30) ? 0 : 1, d.between(1, 4), d.between(2, 4), d.between(2, 4)});
}

Value* small_matrix(Draft& d) {
  d.use(Float32);
  const Shape shape{d.between(1, 3), d.between(1, 9)};
  return d.tensor_of(d.chance(3) ? Shape{2, shape[0], shape[1]} : shape);
}

struct Filters {
  Shape shape;
  Attributes attributes;
};

Filters any_filters(Draft& d, const Value* x) {
  const int64_t channels = d.shape(x)[1];
  const int64_t kernel = d.one_of({1, 3});
  const int64_t group = d.chance(4) ? channels : 1;
  return {{group > 1 ? group : d.between(1, 4), channels / group, kernel, kernel},
          {{"group", group}, {"pads", Ints(4, kernel / 2)}, {"strides", Ints(2, d.between(1, 2))}}};
}

Value* maybe_epilogue(Draft& d, Value* x) {
  if (d.chance(3)) x = rounded(d, x);
  if (d.chance(3))
    x = d("Add", {x, rounded(d, d.tensor_of(d.chance(5) ? d.narrowed(d.shape(x)) : d.shape(x)))});
  return d.chance(2) ? activation(d, x) : x;
}

void quantized_convolution(Draft& d) {
  Value* x = rounded(d, small_image(d));
  const auto [shape, attributes] = any_filters(d, x);
  Values inputs{x, real_weights(d, shape, 0)};
  if (d.chance(2)) inputs.push_back(d.weights({shape[0]}));
  rounded(d, maybe_epilogue(d, d("Conv", inputs, attributes)));
}

void quantized_gemm(Draft& d) {
  Value* x = small_matrix(d);
  if (!d.chance(6)) x = rounded(d, x);
  const int64_t depth = d.shape(x).back();
  const int64_t columns = d.between(1, 5);
  Value* y = d.rank(x) == 2 && d.chance(2)
                 ? d("Gemm", {x, real_weights(d, {columns, depth}, 0), d.weights(d.narrowed({1, columns}))},
                     {{"transB", 1}})
                 : d("MatMul", {x, real_weights(d, {depth, columns}, 1)});
  rounded(d, maybe_epilogue(d, y));
}

void linear_op(Draft& d) {
  const bool is_convolution = d.chance(2);
  Value* x = is_convolution ? small_image(d) : small_matrix(d);
  const auto [shape, attributes] =
      is_convolution ? any_filters(d, x) : Filters{{d.shape(x).back(), d.between(1, 5)}};
  const QuantParams from = QuantParams::any(d);
  const QuantParams to = QuantParams::any(d);
  const Values w = quantized_weights(d, shape, is_convolution ? 0 : 1);
  Values inputs{from.quantize(d, x), from.scale, from.zero, w[0], w[1], w[2], to.scale, to.zero};
  if (is_convolution && d.chance(2)) inputs.push_back(bytes(d, Int32, {shape[0]}, -3000, 3000));
  to.dequantize(d, d(is_convolution ? "QLinearConv" : "QLinearMatMul", inputs, attributes));
}

void dynamic_gemm(Draft& d) {
  const bool is_convolution = d.chance(4);
  Value* x = is_convolution ? small_image(d) : small_matrix(d);
  const auto [shape, attributes] =
      is_convolution ? any_filters(d, x) : Filters{{d.shape(x).back(), d.between(1, 5)}};
  const Values image = d.add("DynamicQuantizeLinear", {x}, {}, 3);
  // The draft rejects large sums, and tiny scales.
  const Values w = quantized_weights(d, shape, is_convolution ? 0 : 1, 12);
  Value* sums =
      d(is_convolution ? "ConvInteger" : "MatMulInteger", {image[0], w[0], image[2], w[2]}, attributes);
  Value* scale = d.weights(d.chance(2)      ? Shape{}
                           : is_convolution ? Shape{shape[0], 1, 1}
                                            : Shape{shape[1]},
                           0.5, 2);
  Value* y =
      d("Mul", {d("Cast", {sums}, {{"to", static_cast<int64_t>(Float32)}}), d("Mul", {image[1], scale})});
  if (d.chance(2)) y = d("Add", {y, d.weights(d.narrowed(d.shape(y)))});
  if (d.chance(2)) activation(d, y);
}

void between_layers(Draft& d) {
  const QuantParams params = QuantParams::any(d);
  Value* x = params.round(d, small_image(d));
  const auto other = [&](const Shape& shape) {
    return d.chance(5) ? d.tensor_of(shape) : rounded(d, d.tensor_of(shape));
  };
  const Attributes window{{"kernel_shape", Ints{2, 2}}, {"pads", Ints(4, d.between(0, 1))}};
  switch (d.between(0, 7)) {
    case 0:
      x = activation(d, x);
      break;
    case 1:
      x = d(d.one_of({"Add", "Sub", "Mul"}), {x, other(d.narrowed(d.shape(x)))});
      if (d.chance(2)) x = d("Relu", {x});
      break;
    case 2:
      x = d.chance(2) ? d("GlobalAveragePool", {x}) : d("AveragePool", {x}, window);
      break;
    case 3:
      x = d("Concat", {x, other(d.shape(x))}, {{"axis", d.axis(1, x)}});
      break;
    case 4:
      x = d("MaxPool", {x}, window);
      break;
    case 5:
      x = transposed(d, x, d.permutation(4));
      break;
    default:
      x = params.round(d, x);
  }
  rounded(d, x);
}

}  // namespace

std::vector<Motif> quantized_motifs() {
  return {quantized_convolution, quantized_gemm, linear_op, dynamic_gemm, between_layers, between_layers};
}

void mixed_precision_network(Draft& d) {
  constexpr int64_t kChannels = 8;
  d.keep_faithful();
  Value* x = d.tensor_of({1, kChannels, 6, 6});
  for (int64_t layers = d.between(1, 3); layers > 0; --layers) {
    Value* y = d.chance(2) ? d("Conv", {x, d.weights({kChannels, kChannels, 3, 3}, -0.2, 0.2)},
                               {{"pads", Ints(4, 1)}})
                           : d("MatMul", {x, d.weights({6, 6}, -0.7, 0.7)});
    if (d.chance(2)) y = d(d.one_of({"Relu", "Tanh", "Softmax", "Erf"}), {y});
    if (d.chance(3)) y = transposed(d, y, {0, 1, 3, 2});
    if (d.chance(3)) y = d("MaxPool", {y}, {{"kernel_shape", Ints{3, 3}}, {"pads", Ints(4, 1)}});
    x = d.chance(2) ? d("Add", {x, y}) : y;
  }
}

}  // namespace graphopt::fuzz
