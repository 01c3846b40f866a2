#include "cpu/ops/conv/depthwise.h"

#include "cpu/ops/common/channelwise.h"
#include "cpu/ops/conv/conv_epilogue.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Depthwise convolution, with a vector of channels at each pixel.

namespace graphopt::cpu {
namespace {

/// The weights as [vector][tap][lane]. The originals are small, and stay.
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

class DepthwiseTiles final : public ChannelwiseOp {
 public:
  DepthwiseTiles(const Sliding& sliding, const float* weights, const ConvEpilogue& epilogue)
      : ChannelwiseOp(sliding), weights_(weights), epilogue_(epilogue) {}

 private:
  channelwise::Task first_task(const TileCall& args) const override {
    return {.reduce = channelwise::Reduce::Weighted,
            .epilogue = epilogue_.bind(args.call, sliding().output, args.result.data),
            .weights = weights_ + args.tile.channels.first * sliding().taps(),
            .bias = epilogue_.biases() + args.tile.channels.first};
  }

  const float* weights_;
  const ConvEpilogue& epilogue_;
};

class TileableDepthwise final : public Tileable {
 public:
  explicit TileableDepthwise(const Convolution& convolution)
      : Tileable({"depthwise", convolution, channelwise_tiles(convolution.output.channels),
                  convolution.prepacked_inputs}),
        convolution_(convolution),
        epilogue_(convolution) {}

  const Convolution& convolution() const { return convolution_; }

  void prepack(Workers /*workers*/) override { weights_ = prepack_depthwise(convolution_); }

  std::optional<Sliding> sliding_over(const Images& input) const override {
    return convolution_.window->over(input);
  }

  Work work(const Sliding& sliding) const override {
    return channelwise_work(sliding) += convolution_.common_work(sliding);
  }

  std::unique_ptr<TiledOp> bind(const Sliding& sliding, size_t /*most_rows*/) const override {
    return std::make_unique<DepthwiseTiles>(sliding, reinterpret_cast<const float*>(weights_.get()),
                                            epilogue_);
  }

 private:
  Convolution convolution_;
  ConvEpilogue epilogue_;
  std::shared_ptr<const std::byte> weights_;
};

class DepthwiseKernel final : public target::Kernel {
 public:
  DepthwiseKernel(const Convolution& convolution, Workers workers)
      : depthwise_(convolution), threads_(workers.threads()) {
    info_ = convolution.kernel_info("vector:depthwise");
    depthwise_.prepack(workers);
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto sliding = depthwise_.convolution().sliding_for(operands);
    if (!sliding) return std::nullopt;
    return ChannelwiseTasks(*sliding, threads_).phase_of(depthwise_);
  }

 private:
  TileableDepthwise depthwise_;
  size_t threads_;
};

std::optional<LayoutOffer> offer_depthwise(const Node& node, Layout region, const KernelContext& context) {
  const auto problem = convolution_of(node, region);
  if (!problem || !problem->is_depthwise()) return std::nullopt;
  const size_t threads = context.workers.threads();
  return problem->offer(node, region,
                        microseconds(channelwise_work(*problem) += problem->common_work(*problem),
                                     ChannelwiseTasks(*problem, threads).count(), threads));
}

KernelPtr make_depthwise_kernel(const Node& node, const KernelContext& context) {
  return make_depthwise(*convolution_of(node, node.output()->type().layout()), context);
}

}  // namespace

KernelPtr make_depthwise(const Convolution& convolution, const KernelContext& context) {
  return std::make_unique<DepthwiseKernel>(convolution, context.workers);
}

std::unique_ptr<Tileable> tileable_depthwise(const Convolution& convolution) {
  return std::make_unique<TileableDepthwise>(convolution);
}

const KernelDef kDepthwise{.algorithm = "depthwise",
                           .offer = offer_depthwise,
                           .make = make_depthwise_kernel,
                           .takes_free_sizes = true};

}  // namespace graphopt::cpu
