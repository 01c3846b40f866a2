#include <cmath>

#include "common/frames.h"
#include "fuzz/motifs.h"
#include "ops/data_movement/movement.h"
#include "ops/image/read_frame.h"
#include "tensor/sizes.h"

namespace graphopt::fuzz {
namespace {

Value* image(Draft& d, size_t spatial) {
  Shape shape{d.chance(30) ? 0 : d.between(1, 2), d.one_of({1, 2, 3, 8, 16})};
  for (size_t i = 0; i < spatial; ++i) shape.push_back(d.between(3, spatial < 3 ? 6 : 4));
  return d.tensor_of(shape);
}

Shape per_channel(Draft& d, const Value* x) {
  Shape shape(d.rank(x) - 1, 1);
  shape[0] = d.shape(x)[1];
  return shape;
}

Value* convolution(Draft& d, Value* x, int64_t filters, int64_t kernel, int64_t group = 1, int64_t stride = 1,
                   bool pads = true) {
  const size_t spatial = d.rank(x) - 2;
  Shape shape(spatial + 2, kernel);
  shape[0] = filters;
  shape[1] = d.shape(x)[1] / group;
  const double bound =
      2 / std::sqrt(static_cast<double>(element_count(shape)) / static_cast<double>(filters) + 1);
  Values inputs{x, d.weights(shape, -bound, bound)};
  if (d.chance(2)) inputs.push_back(d.weights({filters}));
  return d("Conv", inputs,
           {{"group", group},
            {"strides", Ints(spatial, stride)},
            {"pads", Ints(2 * spatial, pads ? kernel / 2 : 0)}});
}

Value* any_convolution(Draft& d, Value* x) {
  const int64_t group = d.chance(5) ? std::max<int64_t>(d.shape(x)[1], 1) : 1;
  return convolution(d, x, group > 1 ? group : d.one_of({1, 3, 8, 16}), d.between(1, 3), group,
                     d.chance(5) ? 2 : 1, d.chance(2));
}

Value* affine(Draft& d, Value* x) {
  const Shape channels{d.shape(x)[1]};
  if (d.chance(3))
    return d("BatchNormalization",
             {x, d.weights(channels), d.weights(channels), d.weights(channels), d.weights(channels, 0.3, 2)});
  return d(d.one_of({"Mul", "Add"}),
           {x, d.weights(d.chance(5) ? d.narrowed(d.shape(x)) : per_channel(d, x))});
}

Value* sum(Draft& d, Value* x) {
  return d("Add", {x, d.tensor_of(d.chance(4) ? d.narrowed(d.shape(x)) : d.shape(x))});
}

void convolution_block(Draft& d) {
  d.use_reals();
  Value* x = image(d, d.one_of({1, 2, 2, 2, 3}));
  for (int64_t layers = d.between(1, 2); layers > 0; --layers) {
    x = any_convolution(d, d.chance(3) ? affine(d, x) : x);
    for (int64_t steps = d.between(0, 3); steps > 0; --steps) x = d.one_of({affine, activation, sum})(d, x);
  }
}

void volume_convolution(Draft& d) {
  d.use(ElementType::Float32);
  Value* x = d.tensor_of({d.between(1, 2), 16, d.between(2, 4), 3, 3});
  activation(d,
             d("Conv", {x, d.weights({16, 16, d.between(1, 3), 3, 3}, -0.1, 0.1), d.weights({16})},
               {{"strides", Ints{d.between(1, 2), 1, 1}}, {"pads", Ints{d.between(0, 1), 1, 0, 1, 1, 1}}}));
}

void upsampled_convolution(Draft& d) {
  d.use_reals();
  Value* x = image(d, 2);
  const Attributes mode{{"mode", d.chance(3) ? "linear" : "nearest"}};
  x = d.chance(2)
          ? d("Resize",
              {x, nullptr,
               d.constant(
                   make_tensor<double>(ElementType::Float32, {4}, {1, d.chance(10) ? 2.0 : 1.0, 2, 2}))},
              mode)
          : d("Resize", {x, nullptr, nullptr, d.sizes({{x, 0}, {x, 1}, {nullptr, 9}, {nullptr, 8}})}, mode);
  if (d.chance(2)) {
    Values parts{d.tensor_of(d.shape(x)), d.tensor_of(d.shape(x))};
    parts.resize(d.between(1, 2));
    parts.insert(parts.begin() + d.between(0, 1), x);
    x = d("Concat", parts, {{"axis", d.axis(1, x)}});
  }
  x = convolution(d, x, d.one_of({1, 2, 8}), 1);
  for (int64_t steps = d.between(0, 2); steps > 0; --steps) x = d.one_of({activation, sum})(d, x);
}

void camera_frame(Draft& d) {
  test::Random random(d.between(0, INT32_MAX));
  const FrameInput frame = test::random_frame_input(random);
  Value* bytes = d.input(test::random_frame(frame.format, random));
  d.use(ElementType::Float32);
  any_convolution(d, d("ReadFrame", {bytes}, ops::ReadFrame::of(frame.format, frame.image).attributes()));
}

void padded_window(Draft& d) {
  d.use_reals();
  Value* x = image(d, 2);
  const int64_t kind = d.between(0, 2);
  const Ints pads{0, d.chance(12) ? 1 : 0, d.between(0, 1), d.chance(10) ? -1 : 1, 0,
                  0, d.between(0, 1),      d.between(0, 2)};
  if (kind == 0) {
    any_convolution(d, d("Pad", {x, d.list(pads), d.chance(2) ? d.number(0) : nullptr},
                         {{"mode", d.chance(8) ? "edge" : "constant"}}));
    return;
  }
  Attributes window{{"kernel_shape", Ints{3, 3}},
                    {"strides", Ints(2, d.between(1, 2))},
                    {"ceil_mode", d.chance(6) ? 1 : 0},
                    {"pads", Ints(4, d.chance(4) ? 1 : 0)}};
  if (kind == 1) window.emplace_back("count_include_pad", d.between(0, 1));
  d(kind == 1 ? "AveragePool" : "MaxPool",
    {d("Pad", {x, d.list(pads), d.number(kind == 1 || d.chance(5) ? 0 : -INFINITY)})}, window);
}

void transposed_convolution(Draft& d) {
  d.use_reals();
  Value* x = image(d, 2);
  const int64_t kernel = d.between(1, 4);
  activation(d, d("ConvTranspose",
                  {x, d.weights({d.shape(x)[1], 3, kernel, kernel}), d.chance(2) ? d.weights({3}) : nullptr},
                  {{"strides", Ints{d.between(1, 2), d.between(1, 3)}}, {"pads", Ints(4, d.between(0, 1))}}));
}

void branches(Draft& d) {
  d.use_reals();
  Value* x = image(d, 2);
  const int64_t kernel = d.one_of({1, 3});
  Values results;
  for (int64_t count = d.between(2, 3); count > 0; --count)
    results.push_back(d("Relu", {convolution(d, x, d.one_of({16, 16, 16, 8}), kernel)}));
  any_convolution(d, d("Concat", results, {{"axis", 1}}));
}

void squeeze_excite(Draft& d) {
  d.use(ElementType::Float32);
  Value* x = convolution(d, d.tensor_of({d.between(1, 2), 16, 6, 6}), 16, 1);
  Value* gate =
      d(d.one_of({"Sigmoid", "HardSigmoid", "Tanh"}), {convolution(d, d("GlobalAveragePool", {x}), 16, 1)});
  convolution(d, d("Mul", {x, gate}), 16, d.chance(6) ? 3 : 1);
}

/// A factor of this shape, which may come through a Transpose or a scale.
Value* factor(Draft& d, const Shape& shape, bool is_weights) {
  if (shape.size() > 1 && d.chance(4)) {
    const Ints order =
        d.chance(5) ? d.permutation(shape.size()) : ops::Transpose::of_matrices(shape.size()).perm;
    Shape stored(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) stored[order[axis]] = shape[axis];
    return transposed(d, d.tensor_of(stored), order);
  }
  Value* value = is_weights ? d.weights(shape) : d.tensor_of(shape);
  return d.chance(6) ? scaled(d, value, 0.25) : value;
}

Value* halved(Draft& d, Value* x) { return scaled(d, x, 0.5); }

Value* biased(Draft& d, Value* x) {
  return d("Add",
           {x, d.weights(d.rank(x) > 0 && !d.chance(4) ? Shape{d.shape(x).back()} : d.narrowed(d.shape(x)))});
}

void product(Draft& d) {
  d.use_numbers();
  const bool is_gemm = d.chance(3);
  const Shape left = d.any_shape(is_gemm ? 2 : d.between(1, 4));
  Shape right = is_gemm || d.chance(2)
                    ? Shape()
                    : d.narrowed({left.begin(), left.end() - std::min<int64_t>(std::ssize(left), 2)});
  right.insert(right.end(), {left.back(), d.between(1, 20)});
  if (!is_gemm && d.chance(15)) right = {left.back()};
  Values inputs{factor(d, left, false), factor(d, right, d.chance(2))};
  if (is_gemm && d.chance(2)) inputs.push_back(d.weights(d.narrowed({left[0], right[1]})));
  Value* x = is_gemm ? d("Gemm", inputs,
                         {{"alpha", d.one_of({1.0F, 1.0F, 2.0F})}, {"beta", d.one_of({1.0F, 1.0F, 2.0F})}})
                     : d("MatMul", inputs);
  for (int64_t steps = d.between(0, 3); steps > 0; --steps)
    x = d.one_of({biased, sum, halved, activation})(d, x);
}

Value* linear_layer(Draft& d, Value* x) {
  const int64_t width = d.between(1, 9);
  if (d.rank(x) == 2 && d.chance(2))
    return d("Gemm", {x, d.weights({width, d.shape(x)[1]}), d.weights({width})}, {{"transB", 1}});
  x = d("MatMul", {x, d.weights({d.shape(x).back(), width})});
  return d.chance(2) ? d("Add", {x, d.weights({width})}) : x;
}

void linear_layers(Draft& d) {
  d.use(ElementType::Float32);
  if (d.chance(2)) return void(linear_layer(d, linear_layer(d, d.tensor(1))));
  Ints indices(6);
  for (int64_t& index : indices) index = d.between(-7, 6);
  linear_layer(d,
               d("OneHot",
                 {d.input(make_tensor(ElementType::Int64, {2, 3}, indices)), d.list({4}),
                  d.constant(make_tensor<double>(ElementType::Float32, {2}, {0, d.chance(8) ? 2.0 : 1.0}))}));
}

void selected_rows(Draft& d) {
  d.use_reals();
  Value* x = d.tensor_of({d.between(1, 3), d.between(2, 6), 4});
  if (d.chance(2)) x = d("Add", {x, d.tensor_of(d.narrowed(d.shape(x)))});
  Value* y = d.chance(2) ? d("LayerNormalization", {x, d.weights({4})}, {{"axis", d.axis(2, x)}}) : x;
  y = activation(d, d("MatMul", {y, d.weights({4, 4})}));
  if (d.chance(2)) y = d("Add", {y, x});
  if (d.chance(2)) return void(d("Slice", {y, d.list({-1}), d.list({INT64_MAX}), d.list({d.axis(1, y)})}));
  d("Gather",
    {y, d.constant(make_tensor<int64_t>(ElementType::Int64, Shape(d.between(0, 1), 1), {d.between(-2, 1)}))},
    {{"axis", d.axis(1, y)}});
}

void large_tables(Draft& d) {
  constexpr int64_t kSide = 256;
  d.keep_faithful();
  d.use(ElementType::Float32);
  test::Random random(d.between(0, INT32_MAX));
  Value* tokens = d.input(
      make_tensor<int64_t>(ElementType::Int64, {2}, {d.between(-kSide, -1), d.between(0, kSide - 1)}));
  const auto quantized = [&](int64_t axis) {
    const Shape blocks{axis == 0 ? 8 : kSide, axis == 0 ? kSide : 8};
    const ElementType type = d.one_of({ElementType::Int8, ElementType::UInt8});
    return d("DequantizeLinear",
             {d.constant(test::random_tensor(type, {kSide, kSide}, random)), d.weights(blocks, 0.01, 0.02)},
             {{"axis", axis}, {"block_size", kSide / 8}});
  };
  d("MatMul", {d("Gather", {quantized(1), tokens}), quantized(0)});
  Value* table = d.weights({kSide, kSide});
  d("Gemm", {d("Gather", {table, tokens}), table}, {{"transB", 1}});
}

void sibling_gemms(Draft& d) {
  d.use_reals();
  Value* x = d.tensor(2);
  const bool has_bias = d.chance(2);
  const bool is_activated = d.chance(3);
  for (int64_t count = d.between(2, 3); count > 0; --count) {
    Value* y = d("MatMul", {x, d.weights({d.shape(x).back(), d.between(1, 35)})});
    if (has_bias) y = biased(d, y);
    if (is_activated) d("Tanh", {y});
  }
}

void einsum(Draft& d) {
  d.use_numbers();
  const Shape shape = d.any_shape(4);
  d("Einsum", {d.tensor_of({shape[0], shape[1], shape[2]}), d.tensor_of({shape[0], shape[2], shape[3]})},
    {{"equation",
      d.one_of({"bij,bjk->bik", "bij,bjk->kib", "bij,bjk->ik", "bij,bjk->bi", "bij,bjk->bijk"})}});
}

/// Any number of operands, whose labels may repeat, and whose axes may be broadcast.
void einsum_network(Draft& d) {
  d.use_numbers();
  const Shape sizes = d.any_shape(4);
  Values operands;
  std::string terms;
  for (int64_t count = d.between(1, 4); count > 0; --count) {
    Shape shape;
    for (int64_t rank = d.between(0, 3); rank > 0; --rank) {
      const int64_t label = d.between(0, 3);
      shape.push_back(d.chance(8) ? 1 : sizes[label]);
      terms += static_cast<char>('a' + label);
    }
    operands.push_back(d.tensor_of(shape));
    if (count > 1) terms += ',';
  }
  std::string result;
  for (const int64_t number : d.permutation(4)) {
    const auto label = static_cast<char>('a' + number);
    if (terms.find(label) != std::string::npos && d.chance(2)) result += label;
  }
  d("Einsum", operands, {{"equation", terms + "->" + result}});
}

void expansion_and_depthwise(Draft& d) {
  d.keep_faithful();
  Value* x = d("Relu", {convolution(d, d.tensor_of({1, 8, d.between(44, 50), d.between(44, 50)}), 64, 1)});
  d("Relu", {convolution(d, x, 64, 3, 64, 2)});
}

void batch_of_images(Draft& d) {
  d.keep_faithful();
  Value* x = d("Relu", {convolution(d, d.tensor_of({d.between(2, 3), 1, 96, 96}), 16, 1)});
  d(d.one_of({"GlobalAveragePool", "Softmax", "Sigmoid"}), {x});
}

}  // namespace

Value* scaled(Draft& d, Value* x, double factor) {
  return d.chance(2) ? d("Mul", {x, d.number(factor)}) : d("Div", {x, d.number(1 / factor)});
}

Value* activation(Draft& d, Value* x) {
  switch (d.between(0, 6)) {
    case 0:
      return d("Mul", {x, d("Sigmoid", {d.chance(2) ? x : d("Mul", {x, d.number(1.5)})})});
    case 1:
      return d("Clip", {x, d.number(0), d.number(1)});
    case 2:
      return d("PRelu",
               {x, d.weights(d.rank(x) > 1 && d.chance(2) ? per_channel(d, x) : d.narrowed(d.shape(x)))});
    default:
      return d(d.one_of({"Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "HardSwish", "HardSigmoid",
                         "Gelu", "Abs"}),
               {x});
  }
}

std::vector<Motif> layer_motifs() {
  return {convolution_block,
          convolution_block,
          convolution_block,
          padded_window,
          transposed_convolution,
          branches,
          squeeze_excite,
          product,
          product,
          product,
          sibling_gemms,
          einsum,
          einsum_network,
          volume_convolution,
          upsampled_convolution,
          linear_layers,
          selected_rows,
          camera_frame};
}

std::vector<Motif> large_motifs() { return {expansion_and_depthwise, batch_of_images, large_tables}; }

}  // namespace graphopt::fuzz
