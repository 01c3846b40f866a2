#include "ops/pooling.h"

#include "cpu/layouts.h"
#include "cpu/onednn/kernel.h"
#include "cpu/onednn/window.h"

namespace graphopt::cpu {
namespace {

struct Pooling {
  dnnl::algorithm algorithm;
  ops::WindowGeometry geometry;
};

std::optional<Pooling> pooling_of(const Node& node) {
  const auto* max = node.op().as<ops::MaxPool>();
  const auto* average = node.op().as<ops::AveragePool>();
  if ((max == nullptr && average == nullptr) || node.outputs().size() > 1) return std::nullopt;

  Pooling pooling{
      max != nullptr ? dnnl::algorithm::pooling_max : dnnl::algorithm::pooling_avg_exclude_padding,
      pooling_geometry(node)};
  if (node.input(0)->type().element() != ElementType::Float32 ||
      !onednn::can_slide(pooling.geometry, node.input(0)->type(), node.output()->type()))
    return std::nullopt;
  const bool counts_padding = average != nullptr && average->count_include_pad && average->window.may_pad();
  if (counts_padding) pooling.algorithm = dnnl::algorithm::pooling_avg_include_padding;
  for (const ops::WindowAxis& axis : pooling.geometry) {
    // oneDNN would count the overhang as padding, and has no answer for a window that misses the input.
    const int64_t padding = std::max(axis.pad_before, axis.pad_after + std::max<int64_t>(axis.overhang(), 0));
    if ((counts_padding && axis.overhang() > 0) || padding >= axis.kernel || axis.dilation > 1)
      return std::nullopt;
  }
  return pooling;
}

/// On plain tensors oneDNN either transposes to blocks and back, or takes one tap at a time.
double plain_cost(const Node& node, const ops::WindowGeometry& geometry) {
  constexpr double kTapsPerMicrosecond = 400;
  auto taps = static_cast<double>(node.output()->type().byte_size()) / sizeof(float);
  for (const ops::WindowAxis& axis : geometry) taps *= static_cast<double>(axis.kernel);
  const double transposing = 2 * (traffic_cost(node.input(0)->type()) + traffic_cost(node.output()->type()));
  return std::max(transposing, taps / kTapsPerMicrosecond);
}

std::optional<LayoutOffer> offer(const Node& node, Layout region) {
  const auto pooling = pooling_of(node);
  if (!pooling) return std::nullopt;
  return offer_through(node, region, region == Layout::Plain ? plain_cost(node, pooling->geometry) : 0);
}

KernelPtr lower(const Node& node, Workers workers) {
  const Pooling pooling = *pooling_of(node);
  const onednn::WindowLists window(pooling.geometry);
  const onednn::Descriptor source = onednn::describe(node.input(0)->type());
  const onednn::Descriptor destination = onednn::describe(node.output()->type());
  auto kernel = std::make_unique<onednn::PrimitiveKernel>(workers);
  kernel->append(dnnl::pooling_forward::primitive_desc(onednn::engine(), dnnl::prop_kind::forward_inference,
                                                       pooling.algorithm, source, destination, window.strides,
                                                       window.kernel, window.dilations, window.pads_before,
                                                       window.pads_after, onednn::begin_primitive(workers)),
                 {onednn::Argument::input(DNNL_ARG_SRC, source, 0), onednn::Argument::output(destination)});
  return kernel;
}

}  // namespace

const KernelFamily kLibraryPooling{offer, lower};

}  // namespace graphopt::cpu
