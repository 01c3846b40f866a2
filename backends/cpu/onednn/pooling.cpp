#include "ops/pooling/pooling.h"

#include <algorithm>
#include <cmath>

#include "cpu/onednn/kernel.h"
#include "cpu/onednn/window.h"
#include "cpu/ops/common/finite_guard.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/elementwise/arithmetic.h"
#include "tensor/sizes.h"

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

std::optional<LayoutOffer> offer_onednn_pooling(const Node& node, Layout region,
                                                const KernelContext& /*context*/) {
  const auto pooling = pooling_of(node);
  if (!pooling) return std::nullopt;
  return offer_through(node, region, region == Layout::Plain ? plain_cost(node, pooling->geometry) : 0);
}

/// The fallback for inputs with NaN, which oneDNN ignores, or with -inf, which it raises to the lowest finite
/// number.
class NaiveMaxPool final : public target::Kernel {
 public:
  NaiveMaxPool(ops::WindowGeometry geometry, int threads)
      : geometry_(std::move(geometry)), threads_(threads) {}

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kTapsPerMicrosecond = 1000;
    const Images input = flat_images(operands.input(0));
    const Images output = flat_images(operands.output());
    const size_t block = output.block;
    double taps = product_of(output.count, output.image_floats());
    for (const ops::WindowAxis& axis : geometry_) taps *= product_of(axis.kernel);
    return split(output.count * output.image_floats() / block, taps / kTapsPerMicrosecond, threads_,
                 [=, this](const KernelCall& call, size_t begin, size_t end) {
                   for (size_t i = begin; i < end; ++i) {
                     const std::span result(call.output<float>() + i * block, block);
                     std::ranges::fill(result, -INFINITY);
                     raise_to_window(call.input<float>(0) + i / output.pixels() * input.pixels() * block,
                                     block, geometry_.size(), static_cast<int64_t>(i % output.pixels()),
                                     result);
                   }
                 });
  }

 private:
  /// Goes through the taps on the first `axes` axes, the last of which has a stride of `step`.
  void raise_to_window(const float* input, size_t step, size_t axes, int64_t window,
                       std::span<float> result) const {
    if (axes == 0) {
      for (size_t i = 0; i < result.size(); ++i) result[i] = ops::Max::apply(result[i], input[i]);
      return;
    }
    const ops::WindowAxis& axis = geometry_[axes - 1];
    const int64_t start = window % axis.output * axis.stride - axis.pad_before;
    for (int64_t at = std::max<int64_t>(start, 0); at < std::min(start + axis.kernel, axis.input); ++at)
      raise_to_window(input + at * step, step * axis.input, axes - 1, window / axis.output, result);
  }

  ops::WindowGeometry geometry_;
  int threads_;
};

KernelPtr make_onednn_pooling(const Node& node, const KernelContext& context) {
  const Pooling pooling = *pooling_of(node);
  const onednn::WindowLists window(pooling.geometry);
  const onednn::Descriptor source = onednn::describe(node.input(0)->type());
  const onednn::Descriptor destination = onednn::describe(node.output()->type());
  auto kernel = std::make_unique<onednn::PrimitiveKernel>(context.workers);
  kernel->append(dnnl::pooling_forward::primitive_desc(
                     onednn::engine(), dnnl::prop_kind::forward_inference, pooling.algorithm, source,
                     destination, window.strides, window.kernel, window.dilations, window.pads_before,
                     window.pads_after, onednn::begin_primitive(context.workers)),
                 {onednn::Argument::input(DNNL_ARG_SRC, source, 0), onednn::Argument::output(destination)});
  if (pooling.algorithm != dnnl::algorithm::pooling_max) return kernel;
  return guard_finite(std::move(kernel), varying_inputs(node),
                      std::make_unique<NaiveMaxPool>(pooling.geometry, context.workers.threads()),
                      context.workers);
}

}  // namespace

const KernelDef kOneDnnPooling{.offer = offer_onednn_pooling, .make = make_onednn_pooling};

}  // namespace graphopt::cpu
