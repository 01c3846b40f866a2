#include "ops/convolution.h"

#include <algorithm>

#include "cpu/layouts.h"
#include "cpu/onednn/post_ops.h"
#include "cpu/onednn/window.h"
#include "ir/fused.h"
#include "ops/axes.h"

namespace graphopt::cpu {
namespace {

using onednn::Argument;
using onednn::Descriptor;

constexpr size_t kChannelAxis = 1;

const ir::Value* bias_of(const Node& node) {
  const auto epilogue = epilogue_of(node.op());
  return epilogue.empty() || epilogue[0].first_input > 2 ? node.input(2) : nullptr;
}

/// The layout in which a blocked kernel reads its input, if there is a fast one.
std::optional<Layout> blocked_input(const Shape& weights, int64_t group, Layout blocked) {
  const int64_t block = block_size(blocked);
  const int64_t channels = weights[1];
  const int64_t filters = weights[0] / group;
  if (group > 1) {
    const bool is_depthwise = channels == 1 && filters == 1;
    return is_depthwise || (channels % block == 0 && filters % block == 0) ? std::optional(blocked)
                                                                           : std::nullopt;
  }
  const bool is_pointwise = ops::split_at(weights, 1).inner == 1;
  return channels < block && !is_pointwise ? Layout::Plain
                                           : blocked;  // A network's stem reads the image as it is.
}

/// Fitted to per-layer profiles on AVX-512. Both fast layouts come close to the peak: blocked kernels lose on
/// short rows, and channels-last ones on writing large results.
double cost(const Shape& weights, const ir::Type& result, Layout layout) {
  constexpr double kMultiplyAddsPerMicrosecond = 45'000;
  const ops::AxisSplit filter = ops::split_at(weights, 1);
  const double at_peak = static_cast<double>(ops::size_of(result.shape())) *
                         static_cast<double>(filter.length * filter.inner) / kMultiplyAddsPerMicrosecond;
  if (layout == Layout::Plain) return 2 * at_peak + traffic_cost(result);
  if (layout == Layout::ChannelsLast) return at_peak + traffic_cost(result) / 2;
  const double lost_columns = filter.inner == 1 ? 0.3 : 1.2;
  return at_peak * (1 + lost_columns / static_cast<double>(result.dims().back().value()));
}

std::optional<LayoutOffer> offer(const Node& node, Layout region) {
  const auto* conv = main_op(node.op()).as<ops::Conv>();
  const ir::Type& result = node.output()->type();
  if (conv == nullptr || !onednn::takes_windows(node.input(0)->type(), result)) return std::nullopt;
  const auto steps = onednn::fast_epilogue(node, kChannelAxis);
  if (!steps) return std::nullopt;

  const Shape weights = node.input(1)->type().shape();
  LayoutOffer offer = offer_through(node, region, cost(weights, result, region));
  if (block_size(region) > 1) {
    const auto input = blocked_input(weights, conv->group, region);
    if (!input) return std::nullopt;
    offer.inputs[0] = *input;
  }
  for (const PointwiseStep& step : *steps) {
    if (step.function.is_binary() && node.input(step.operand)->dims() == result.dims())
      offer.inputs[step.operand] = region;
  }
  return offer;
}

KernelPtr lower(const Node& node, Workers workers) {
  const ops::Conv& conv = *main_op(node.op()).as<ops::Conv>();
  Shape filters = node.input(1)->type().shape();
  const onednn::WindowLists window(conv.geometry(node.input(0)->type().shape(), filters));
  if (conv.group > 1) {
    filters[0] /= conv.group;
    filters.insert(filters.begin(), conv.group);
  }
  const Descriptor source = onednn::describe(node.input(0)->type());
  const Descriptor destination = onednn::describe(node.output()->type());
  const Descriptor bias = bias_of(node) != nullptr ? onednn::describe(bias_of(node)->type()) : Descriptor();

  std::vector arguments{Argument::input(DNNL_ARG_SRC, source, 0), Argument::output(destination)};
  if (bias_of(node) != nullptr) arguments.push_back(Argument::input(DNNL_ARG_BIAS, bias, 2));
  // Without AVX-512, a plain convolution with a binary post-op runs on reference code, so a second primitive
  // takes over from there.
  const std::vector<PointwiseStep> steps = *epilogue_steps(node);
  const auto is_binary = [](const PointwiseStep& step) { return step.function.is_binary(); };
  const auto cut =
      node.output()->type().layout() == Layout::Plain ? std::ranges::find_if(steps, is_binary) : steps.end();
  dnnl::post_ops chain;
  onednn::append_post_ops(node, {steps.begin(), cut}, node.output()->type().rank(), chain, arguments);
  dnnl::primitive_attr attributes = onednn::begin_primitive(workers);
  attributes.set_post_ops(chain);

  const dnnl::convolution_forward::primitive_desc description(
      onednn::engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, source,
      {filters, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any}, bias, destination,
      window.strides, window.dilations, window.pads_before, window.pads_after, attributes);
  auto kernel = std::make_unique<onednn::PrimitiveKernel>(workers);
  arguments.push_back(kernel->weights(node, 1, onednn::describe_plain(filters), description.weights_desc()));
  kernel->append(description, std::move(arguments));
  if (cut != steps.end()) onednn::append_in_place(node, {cut, steps.end()}, workers, *kernel);
  return kernel;
}

}  // namespace

const KernelFamily kConvolution{offer, lower};

}  // namespace graphopt::cpu
