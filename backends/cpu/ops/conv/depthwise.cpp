#include "cpu/ops/conv/depthwise.h"

#include "cpu/ops/common/channelwise_tasks.h"
#include "cpu/ops/conv/conv_kernel.h"
#include "cpu/select/registry.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Depthwise convolution, with a vector of channels at each pixel.

namespace graphopt::cpu {

std::shared_ptr<const std::byte> prepack_depthwise(const Convolution& convolution) {
  return convolution.weights->prepacked(convolution.key_for("depthwise"), [&](const Tensor& plain) {
    const size_t lanes = processor().lanes;
    const size_t taps = convolution.taps();
    const size_t floats = round_up(convolution.output.channels, lanes) * taps;
    const std::shared_ptr<std::byte> bytes = allocate_bytes(floats * sizeof(float));
    auto* packed = reinterpret_cast<float*>(bytes.get());
    const float* weights = plain.data<float>();
    std::fill_n(packed, floats, 0);
    for (size_t channel = 0; channel < convolution.output.channels; ++channel) {
      for (size_t tap = 0; tap < taps; ++tap)
        packed[(channel / lanes * taps + tap) * lanes + channel % lanes] = *weights++;
    }
    return ir::PrepackedWeight{bytes, floats * sizeof(float)};
  });
}

namespace {

class DepthwiseKernel final : public ConvolutionKernel {
 public:
  DepthwiseKernel(const Convolution& convolution, const KernelContext& context)
      : ConvolutionKernel(convolution, "vector:depthwise"),
        tasks_(convolution, context.workers),
        weights_(prepack_depthwise(convolution)) {}

  void run(const KernelCall& call) const override {
    tasks_.run({.reduce = channelwise::Reduce::Weighted,
                .input = call.input<float>(0),
                .epilogue = epilogue_.bind(call),
                .weights = reinterpret_cast<const float*>(weights_.get()),
                .bias = epilogue_.biases()});
  }

 private:
  ChannelwiseTasks tasks_;
  std::shared_ptr<const std::byte> weights_;
};

std::optional<LayoutOffer> offer_depthwise(const Node& node, Layout region, const KernelContext& context) {
  const auto problem = convolution_of(node, region);
  if (!problem || !problem->is_depthwise()) return std::nullopt;
  const ChannelwiseTasks tasks(*problem, context.workers);
  return problem->offer(
      node, region,
      microseconds(tasks.work() += problem->common_work(), tasks.tasks(), context.workers.threads()));
}

KernelPtr make_depthwise_kernel(const Node& node, const KernelContext& context) {
  return make_depthwise(*convolution_of(node, node.output()->type().layout()), context);
}

}  // namespace

KernelPtr make_depthwise(const Convolution& convolution, const KernelContext& context) {
  return std::make_unique<DepthwiseKernel>(convolution, context);
}

const KernelDef kDepthwise{.algorithm = "depthwise", .offer = offer_depthwise, .make = make_depthwise_kernel};

}  // namespace graphopt::cpu
