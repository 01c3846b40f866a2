#include "cpu/ops/conv/problem.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/ops/common/window.h"
#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/conv/conv.h"
#include "ops/matmul/matmul.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

using Kind = Function::Kind;

void take_bias(Convolution& convolution, const Node& node, size_t input) {
  convolution.bias = node.input(input)->constant();
  convolution.prepacked_inputs.push_back(input);
}

}  // namespace

std::string Convolution::key_for(std::string_view form) const {
  return text("{}:{}:{}:{}:{}:{}", form, processor().lanes, groups, weight_steps.filter, weight_steps.channel,
              join(parts, ","));
}

Work Convolution::common_work() const {
  const Processor core = processor();
  const double vectors = product_of(output.count, output.pixels(), divide_up(output.channels, core.lanes));
  const double floats = product_of(input.count, input.image_floats()) +
                        product_of(residual ? 2 : 1, output.count, output.image_floats());
  return {.fma_cycles = vectors * ((activations.early ? fma_cycles_of(*activations.early) : 0) +
                                   (activations.late ? fma_cycles_of(*activations.late) : 0)),
          .llc_bytes = std::max(floats * sizeof(float) - product_of(core.l2_bytes), 0.0)};
}

// Larger tiles give diminishing returns for more memory, and evict other layers' weights from the shared
// cache. The smallest tile saves the most, so its growth is nearly free.
double Convolution::memory_price(size_t transformed_floats) const {
  constexpr double kProductsPerWeight = 16;
  constexpr double kFreeGrowth = 1.5;
  const double growth =
      product_of(transformed_floats) - product_of(kFreeGrowth, weights->type().byte_size()) / sizeof(float);
  return kProductsPerWeight * std::max(growth, 0.0) / product_of(processor().lanes);
}

LayoutOffer Convolution::offer(const Node& node, Layout region, double cost) const {
  LayoutOffer offer = offer_through(node, region, cost + writing_cost(node.output()->type(), region));
  if (residual) offer.inputs[*residual] = region;
  return offer;
}

std::optional<Convolution> convolution_of(const Node& node, Layout region) {
  const auto* conv = main_op(node.op()).as<ops::Conv>();
  if (conv == nullptr || !suits_vectors(region) || !node.input(1)->constant() ||
      node.input(1)->type().element() != ElementType::Float32)
    return std::nullopt;
  const ir::Type& image = node.input(0)->type();
  const auto sliding = sliding_of(image, node.output()->type(),
                                  conv->geometry(image.shape(), node.input(1)->type().shape()), region);
  const auto steps = sliding ? epilogue_steps(node) : std::nullopt;
  if (!steps) return std::nullopt;

  Convolution convolution{{*sliding, static_cast<size_t>(conv->group)}, {}, node.input(1)->constant()};
  convolution.weight_steps = {convolution.group_channels() * sliding->taps(), sliding->taps()};
  convolution.prepacked_inputs = {1};
  if (const ir::Value* bias = main_input(node, 2)) {
    if (!bias->constant()) return std::nullopt;
    take_bias(convolution, node, 2);
  }
  return convolution.take(node, *steps, 1) ? std::optional(convolution) : std::nullopt;
}

std::optional<Convolution> convolution_of_gemm(const Node& node, Layout region) {
  const ir::Op& op = main_op(node.op());
  if (!op.is<ops::MatMul, ops::Gemm, ops::TransposedMatMul>() || region != Layout::Plain) return std::nullopt;
  const ops::Gemm gemm = ops::gemm_attributes(op);
  const ir::Value& b = *node.input(1);
  if (gemm.alpha != 1 || !b.constant() || b.type().rank() != 2 ||
      b.type().element() != ElementType::Float32) {
    return std::nullopt;
  }
  auto steps = epilogue_steps(node);
  const bool has_c = main_input(node, 2) != nullptr;
  if (!steps || (has_c && gemm.beta != 1)) return std::nullopt;
  if (has_c) steps->insert(steps->begin(), {{Kind::Add}, 2});

  const size_t last_axis = node.output()->type().rank() - 1;
  const size_t depth = b.dims()[gemm.transpose_b ? 1 : 0].value();
  const size_t columns = node.output()->dims().back().value();
  const size_t rows = element_count(node.input(0)->type().shape()) / depth;
  if (product_of(rows, depth) > INT32_MAX) return std::nullopt;
  Convolution convolution{{{{1, depth, rows, 1, depth}, {1, columns, rows, 1, columns}}}};
  if (gemm.transpose_a) {  // Each of its matrices is a plain image.
    const size_t height = node.input(0)->dims().back().value();
    convolution.input = {rows / height, depth, height, 1, 1};
    convolution.output = {rows / height, columns, height, 1, columns};
  }
  convolution.weights = b.constant();
  convolution.weight_steps = gemm.transpose_b ? WeightSteps{depth, 1} : WeightSteps{1, columns};
  convolution.prepacked_inputs = {1};
  // The accumulators start from the bias, so an epsilon there would be lost among terms that cancel later.
  const bool has_bias = (has_c || node.exactness != ir::Exactness::Full) && !steps->empty() &&
                        steps->front().function.kind == Kind::Add &&
                        is_per_channel(*node.input(steps->front().operand), *node.output(), last_axis);
  if (has_bias) take_bias(convolution, node, steps->front().operand);
  return convolution.take(node, std::span(*steps).subspan(has_bias ? 1 : 0), last_axis)
             ? std::optional(convolution)
             : std::nullopt;
}

}  // namespace graphopt::cpu
