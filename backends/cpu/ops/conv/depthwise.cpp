#include "cpu/ops/conv/depthwise.h"

#include "base/sizes.h"
#include "cpu/ops/common/planes.h"
#include "cpu/ops/conv/epilogue.h"
#include "cpu/select/algorithm.h"
#include "platform/memory.h"

// Depthwise convolution, with a vector of channels at each pixel.

namespace graphopt::cpu {

std::shared_ptr<const std::byte> pack_depthwise(const Convolution& convolution) {
  return convolution.weights->prepacked(convolution.key_for("depthwise"), [&](const Tensor& plain) {
    const size_t lanes = machine().lanes;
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
  DepthwiseKernel(const Convolution& convolution, Schedule schedule)
      : ConvolutionKernel(convolution, "vector:depthwise"),
        planes_(convolution, schedule.workers),
        weights_(pack_depthwise(convolution)) {}

  void run(const KernelCall& call) const override {
    planes_.run({.fold = channelwise::Fold::Weighted,
                 .input = call.input<float>(0),
                 .sink = epilogue_.sink(call),
                 .weights = reinterpret_cast<const float*>(weights_.get()),
                 .bias = epilogue_.biases()});
  }

 private:
  Planes planes_;
  std::shared_ptr<const std::byte> weights_;
};

std::optional<LayoutOffer> offer_depthwise(const Node& node, Layout region, Workers workers) {
  const auto problem = convolution_of(node, region);
  if (!problem || !problem->is_depthwise()) return std::nullopt;
  const Planes planes(*problem, workers);
  return problem->offer(
      node, region, microseconds(planes.work() += problem->common_work(), planes.tasks(), workers.threads()));
}

KernelPtr lower_depthwise(const Node& node, Schedule schedule) {
  return lower_depthwise(*convolution_of(node, node.output()->type().layout()), schedule);
}

}  // namespace

KernelPtr lower_depthwise(const Convolution& convolution, Schedule schedule) {
  return std::make_unique<DepthwiseKernel>(convolution, schedule);
}

const Algorithm kDepthwise{
    .name = "depthwise", .offer = offer_depthwise, .lower = lower_depthwise, .has_blocks = false};

}  // namespace graphopt::cpu
