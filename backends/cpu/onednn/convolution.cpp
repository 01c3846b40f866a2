#include "ops/conv/conv.h"

#include <algorithm>

#include "cpu/onednn/cost.h"
#include "cpu/onednn/epilogue_tail.h"
#include "cpu/onednn/post_ops.h"
#include "cpu/onednn/window.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ir/fused.h"
#include "ops/common/axes.h"

namespace graphopt::cpu {
namespace {

using onednn::Argument;
using onednn::Descriptor;

constexpr size_t kChannelAxis = 1;

/// The layout in which a blocked kernel reads its input, if there is a fast one.
std::optional<Layout> blocked_input(const Shape& weights, int64_t group, Layout blocked) {
  if (blocked != native_blocked_layout()) return std::nullopt;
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
                                           : blocked;  // A network's first convolution reads the plain image.
}

/// Both fast layouts come close to the peak: blocked kernels lose on short rows, and channels-last ones on
/// writing large results.
double cost(const Node& node, Layout layout, Workers workers) {
  const ir::Type& result = node.output()->type();
  const double usual = onednn::cost_of(node, workers);
  if (layout == Layout::Plain)
    return 1.5 * usual + 2 * (traffic_cost(node.input(0)->type()) + traffic_cost(result));
  if (layout == Layout::ChannelsLast) return usual + writing_cost(result, layout);
  const double lost_columns = ops::split_at(node.input(1)->type().shape(), 1).inner == 1 ? 0.3 : 1.2;
  return usual * (1 + lost_columns / static_cast<double>(result.dims().back().value()));
}

std::optional<LayoutOffer> offer_onednn_convolution(const Node& node, Layout region,
                                                    const KernelContext& context) {
  const auto* conv = main_op(node.op()).as<ops::Conv>();
  const ir::Type& result = node.output()->type();
  if (conv == nullptr || !onednn::computes_in(result.element()) ||
      (block_size(region) > 1 && result.element() != ElementType::Float32))
    return std::nullopt;
  const ir::Type& image = node.input(0)->type();
  const Shape weights = node.input(1)->type().shape();
  const auto steps = onednn::fast_epilogue(node, kChannelAxis);
  if (!steps || !onednn::can_slide(conv->geometry(image.shape(), weights), image, result))
    return std::nullopt;

  LayoutOffer offer = offer_through(node, region, cost(node, region, context.workers));
  if (std::vector<PointwiseStep> own = *steps; !onednn::cut_tail(node, own).empty()) {
    if (!fills_layout(result, region)) return std::nullopt;
    offer.cost += traffic_cost(result);
  }
  if (block_size(region) > 1) {
    const auto input = blocked_input(weights, conv->group, region);
    if (!input) return std::nullopt;
    offer.inputs[0] = *input;
  }
  for (const PointwiseStep& step : *steps) {
    if (step.function.is_binary() && step.function.kind != Function::Kind::PRelu &&
        node.input(step.operand)->dims() == result.dims())
      offer.inputs[step.operand] = region;
  }
  return offer;
}

/// The primitive for a convolution and part of its epilogue, with given input and output layouts.
struct Description {
  Description(const Node& node, const ir::Type& input, const ir::Type& result,
              std::span<const PointwiseStep> steps, Workers workers) {
    const ops::Conv& conv = *main_op(node.op()).as<ops::Conv>();
    Shape filters = node.input(1)->type().shape();
    const onednn::WindowLists window(conv.geometry(input.shape(), filters));
    filters = onednn::with_group_axis(filters, conv.group);
    stored_weights = onednn::describe_plain(filters, input.element());
    const ir::Value* bias = main_input(node, 2);
    const Descriptor biases = bias != nullptr ? onednn::describe(bias->type()) : Descriptor();
    if (bias != nullptr) arguments.push_back(Argument::input(DNNL_ARG_BIAS, biases, 2));

    dnnl::post_ops post_ops;
    onednn::append_post_ops(node, steps, result.rank(), post_ops, arguments);
    dnnl::primitive_attr attributes = onednn::begin_primitive(workers);
    attributes.set_post_ops(post_ops);
    primitive = {onednn::engine(),
                 dnnl::prop_kind::forward_inference,
                 dnnl::algorithm::convolution_direct,
                 onednn::describe(input),
                 {filters, stored_weights.get_data_type(), dnnl::memory::format_tag::any},
                 biases,
                 onednn::describe(result),
                 window.strides,
                 window.dilations,
                 window.pads_before,
                 window.pads_after,
                 attributes};
  }

  void append_to(onednn::PrimitiveKernel& kernel, const Node& node, const Argument& source,
                 const Argument& destination) {
    arguments.insert(arguments.end(), {source, destination,
                                       kernel.weights(node, 1, stored_weights, primitive.weights_desc())});
    kernel.append(primitive, std::move(arguments));
  }

  dnnl::convolution_forward::primitive_desc primitive;
  Descriptor stored_weights;
  std::vector<Argument> arguments;
};

KernelPtr make_primitives(const Node& node, std::span<const PointwiseStep> steps, Workers workers) {
  const ir::Type& input = node.input(0)->type();
  const ir::Type& result = node.output()->type();
  const Argument source = Argument::input(DNNL_ARG_SRC, onednn::describe(input), 0);
  const Argument destination = Argument::output(onednn::describe(result));
  auto kernel = std::make_unique<onednn::PrimitiveKernel>(workers);

  Description direct(node, input, result, steps, workers);
  if (result.layout() == Layout::ChannelsLast || !onednn::is_reference(direct.primitive)) {
    direct.append_to(*kernel, node, source, destination);
    return kernel;
  }

  // oneDNN has only reference code, a thousand times slower, for blocked tensors with wide padding, and in
  // its threadpool build for plain ones without AVX-512. So the tensors are converted to channels-last and
  // back, and steps with operands in their own layout come afterwards.
  const auto cut = std::ranges::find_if(steps, [](const PointwiseStep& step) {
    return step.function.is_binary() && step.function.kind != Function::Kind::PRelu;
  });
  Description nhwc(node, input.with_layout(Layout::ChannelsLast), result.with_layout(Layout::ChannelsLast),
                   {steps.begin(), cut}, workers);
  const Argument nhwc_source = kernel->scratch(DNNL_ARG_SRC, nhwc.primitive.src_desc());
  const Argument nhwc_result = kernel->scratch(DNNL_ARG_DST, nhwc.primitive.dst_desc());
  kernel->append_reorder(source, nhwc_source);
  nhwc.append_to(*kernel, node, nhwc_source, nhwc_result);
  kernel->append_reorder(nhwc_result, destination);
  if (cut != steps.end()) onednn::append_in_place(node, {cut, steps.end()}, workers, *kernel);
  return kernel;
}

KernelPtr make_onednn_convolution(const Node& node, const KernelContext& context) {
  std::vector<PointwiseStep> steps = *epilogue_steps(node);
  std::vector<PointwiseStep> tail = onednn::cut_tail(node, steps);
  return onednn::with_tail(make_primitives(node, steps, context.workers), std::move(tail), context.workers);
}

}  // namespace

const KernelDef kOneDnnConv{
    .algorithm = "direct", .offer = offer_onednn_convolution, .make = make_onednn_convolution};

}  // namespace graphopt::cpu
