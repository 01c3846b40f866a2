#include "ops/common/gemm_like.h"

#include <algorithm>

#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/attention/attention.h"
#include "ops/common/axes.h"
#include "ops/conv/conv.h"
#include "ops/matmul/matmul.h"
#include "ops/quantization/block_weights.h"
#include "ops/quantization/integer_conv_matmul.h"
#include "ops/quantization/quantized.h"

namespace graphopt::ops {
namespace {

ProductShape convolution_shape(const ir::Node& node, const Conv& conv) {
  const Shape input = node.input(0)->type().shape();
  const Shape weights = node.input(1)->type().shape();
  ProductShape shape{std::string(conv.name()), input[0], input[1], weights[0], conv.group};
  for (const WindowAxis& axis : conv.geometry(input, weights)) {
    shape.input.push_back(axis.input);
    shape.output.push_back(axis.output);
    shape.kernel.push_back(axis.kernel);
    shape.strides.push_back(axis.stride);
    shape.dilations.push_back(axis.dilation);
  }
  return shape;
}

ProductShape matmul_shape(const ir::Node& node) {
  const Shape a = node.input(0)->type().shape();
  Shape result = node.output()->type().shape();
  const auto take_last_if = [&](bool is_matrix) {
    if (!is_matrix) return int64_t{1};
    const int64_t size = result.back();
    result.pop_back();
    return size;
  };
  const int64_t columns = take_last_if(node.input(1)->type().rank() > 1);
  const int64_t rows = take_last_if(a.size() > 1);
  const auto* gemm = node.op().as<Gemm>();
  return {.op = std::string(node.op().name()),
          .batch = size_of(result),
          .channels = gemm != nullptr && gemm->transpose_a ? a.front() : a.back(),
          .filters = columns,
          .input = {rows},
          .output = {rows},
          .kernel = {1},
          .strides = {1},
          .dilations = {1}};
}

}  // namespace

const Conv* as_conv(const ir::Op& op) {
  if (const auto* quantized = op.as<QuantizedConv>()) return &quantized->conv;
  if (const auto* bytes = op.as<ByteConv>()) return &bytes->conv;
  if (const auto* integer = op.as<ConvInteger>()) return &integer->conv;
  return op.as<Conv>();
}

Gemm gemm_attributes(const ir::Op& op) {
  Gemm gemm = op.is<Gemm>() ? *op.as<Gemm>() : Gemm();
  if (const auto* flagged = op.as<TransposedMatMul>()) {
    gemm.transpose_a = flagged->transpose_a;
    gemm.transpose_b = flagged->transpose_b;
  }
  return gemm;
}

std::vector<ProductShape> gemm_shapes(const ir::Node& node) {
  if (!main_op(node.op()).traits().gemm_like && !main_op(node.op()).is<Attention, MatMulNBits>() &&
      std::ranges::none_of(epilogue_of(node.op()),
                           [](const auto& step) { return step.op->traits().gemm_like; })) {
    return {};
  }
  // The layout passes ask this of every convolution, several times over.
  if (const auto* conv = as_conv(main_op(node.op()));
      conv != nullptr && !has_chained_op(node.op()) && node.is_static())
    return {convolution_shape(node, *conv)};
  std::vector<ProductShape> shapes;
  const ir::Graph parts = ir::decompose(node);
  for (const ir::Node& part : parts.nodes()) {
    if (!part.op().traits().gemm_like || !part.is_static()) continue;
    const auto* conv = part.op().as<Conv>();
    shapes.push_back(conv != nullptr ? convolution_shape(part, *conv) : matmul_shape(part));
  }
  return shapes;
}

double multiply_adds(const ir::Node& node) {
  double total = 0;
  for (const ProductShape& shape : gemm_shapes(node)) {
    const int64_t results = shape.batch * shape.filters * size_of(shape.output);
    const int64_t depth = shape.channels / shape.groups * size_of(shape.kernel);
    total += static_cast<double>(results) * static_cast<double>(depth);
  }
  return total;
}

}  // namespace graphopt::ops
