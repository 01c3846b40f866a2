#include "cpu/ops/conv/problem.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/microkernels/f32/gemm.h"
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

/// The sizes of a GEMM with a static A, whose B has `depth` rows.
Sliding sliding_of_gemm(const ir::Type& a, bool is_transposed, size_t depth, size_t columns) {
  const size_t last = a.rank() - 1;
  size_t outer = 1;
  for (size_t axis = 0; axis < (is_transposed ? last - 1 : last); ++axis) outer *= a.dims()[axis].value();
  if (!is_transposed) return {{1, depth, outer, 1, depth}, {1, columns, outer, 1, columns}};
  const size_t height = a.dims()[last].value();  // Each of its matrices is a plain image.
  return {{outer, depth, height, 1, 1}, {outer, columns, height, 1, columns}};
}

bool gemm_fits_offsets(const Sliding& sliding) {
  return product_of(sliding.input.count, sliding.input.height, sliding.input.channels) <= INT32_MAX;
}

}  // namespace

std::optional<Sliding> Convolution::sliding_for(const Operands& operands, size_t image) const {
  const ir::Type& type = operands.input(image);
  const std::optional<Sliding> sliding =
      window ? window->over(resized(input, type))
             : sliding_of_gemm(type, transposes_a, input.channels, output.channels);
  if (!sliding || (!window && !gemm_fits_offsets(*sliding))) return std::nullopt;
  return fits(operands, sliding->output.count * sliding->output.pixels() * output.channels) ? sliding
                                                                                            : std::nullopt;
}

bool Convolution::can_be_paired() const {
  constexpr size_t kShortestSum = 64;
  // Codes have too many zeros.
  return groups == 1 && !blocks && input.channels % gemm::kChunk == 0 &&
         input.channels * taps() >= kShortestSum;
}

std::string Convolution::key_for(std::string_view form) const {
  return text("{}:{}:{}:{}:{}:{}", form, processor().lanes, groups, weight_steps.filter, weight_steps.channel,
              join(parts, ","));
}

Work Convolution::common_work(const Sliding& sliding) const {
  const Processor core = processor();
  const Images& in = sliding.input;
  const Images& out = sliding.output;
  const double vectors = product_of(out.count, out.pixels(), divide_up(out.channels, core.lanes));
  const double floats =
      product_of(in.count, in.image_floats()) + product_of(residual ? 2 : 1, out.count, out.image_floats());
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

target::KernelInfo Convolution::kernel_info(std::string name) const {
  target::KernelInfo info{.name = std::move(name), .prepacked_inputs = prepacked_inputs};
  if (residual) info.overwritable_inputs = {*residual};
  return info;
}

std::optional<Convolution> convolution_of(const Node& node, Layout region) {
  const auto* conv = main_op(node.op()).as<ops::Conv>();
  if (conv == nullptr || !suits_vectors(region) || !node.input(1)->constant() ||
      node.input(1)->type().element() != ElementType::Float32)
    return std::nullopt;
  const Shape weights = node.input(1)->type().shape();
  auto window = SlidingWindow::of(node, conv->window, {weights.begin() + 2, weights.end()}, region);
  const auto steps = window ? unchecked_epilogue_steps(node) : std::nullopt;
  if (!steps) return std::nullopt;

  Convolution convolution{
      {window->typical(), static_cast<size_t>(conv->group)}, {}, node.input(1)->constant()};
  convolution.window = std::move(window);
  convolution.weight_steps = {convolution.group_channels() * convolution.taps(), convolution.taps()};
  convolution.prepacked_inputs = {1};
  if (const ir::Value* bias = main_input(node, 2)) {
    if (!bias->constant()) return std::nullopt;
    take_bias(convolution, node, 2);
  }
  if (!convolution.take(node, *steps, 1, EqualSizes::CheckedInBind)) return std::nullopt;
  return convolution;
}

std::optional<Convolution> weights_of_gemm(const Node& node, bool is_transposed,
                                           const ops::BlockFormat* format) {
  const ir::Value& b = *node.input(1);
  if (!b.constant() || b.type().rank() != 2 ||
      node.input(format != nullptr ? 2 : 1)->type().element() != ElementType::Float32)
    return std::nullopt;
  const size_t depth = format != nullptr ? format->depth : b.dims()[is_transposed ? 1 : 0].value();
  const size_t columns = b.dims()[is_transposed ? 0 : 1].value();
  Convolution convolution{{{{1, depth, 1, 1, depth}, {1, columns, 1, 1, columns}}}, {}, b.constant()};
  convolution.weight_steps = is_transposed ? WeightSteps{depth, 1} : WeightSteps{1, columns};
  convolution.prepacked_inputs = {1};
  if (format == nullptr) return convolution;
  const ir::Value* zeros = main_input(node, 3);
  if (!node.input(2)->constant() || (zeros != nullptr && !zeros->constant())) return std::nullopt;
  convolution.blocks = {*format, node.input(2)->constant(), zeros != nullptr ? zeros->constant() : nullptr};
  convolution.prepacked_inputs.push_back(2);
  if (zeros != nullptr) convolution.prepacked_inputs.push_back(3);
  return convolution;
}

std::optional<Convolution> convolution_of_gemm(const Node& node, Layout region) {
  const ir::Op& op = main_op(node.op());
  if (!op.is<ops::MatMul, ops::Gemm, ops::TransposedMatMul, ops::MatMulNBits>() || region != Layout::Plain)
    return std::nullopt;
  const ops::Gemm gemm = ops::gemm_attributes(op);
  const auto* narrow = op.as<ops::MatMulNBits>();
  auto weights = weights_of_gemm(node, gemm.transpose_b || narrow != nullptr,
                                 narrow != nullptr ? &narrow->format : nullptr);
  if (gemm.alpha != 1 || !weights) return std::nullopt;
  auto steps = unchecked_epilogue_steps(node);
  const bool has_c = narrow == nullptr && main_input(node, 2) != nullptr;
  if (!steps || (has_c && gemm.beta != 1)) return std::nullopt;
  if (has_c) steps->insert(steps->begin(), {{Kind::Add}, 2});

  const ir::Type& a = node.input(0)->type();
  if (a.rank() < (gemm.transpose_a ? 2U : 1U)) return std::nullopt;
  const size_t last_axis = node.output()->type().rank() - 1;
  Convolution convolution = *std::move(weights);
  static_cast<Sliding&>(convolution) =
      sliding_of_gemm(a.typical(), gemm.transpose_a, convolution.input.channels, convolution.output.channels);
  if (a.is_static() && !gemm_fits_offsets(convolution)) return std::nullopt;
  convolution.transposes_a = gemm.transpose_a;
  // The accumulators start from the bias, so an epsilon there would be lost among terms that cancel later.
  const bool has_bias = (has_c || node.exactness != ir::Exactness::Full) && !steps->empty() &&
                        steps->front().function.kind == Kind::Add &&
                        is_per_channel(*node.input(steps->front().operand), *node.output(), last_axis);
  if (has_bias) take_bias(convolution, node, steps->front().operand);
  if (!convolution.take(node, std::span(*steps).subspan(has_bias ? 1 : 0), last_axis,
                        EqualSizes::CheckedInBind))
    return std::nullopt;
  return convolution;
}

}  // namespace graphopt::cpu
