#pragma once

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/f32/sampling.h"
#include "cpu/select/registry.h"

// What the kernels share that read an image at places which a tensor gives.

namespace graphopt::cpu {

/// Such a kernel's input and output, as groups of channels. A plain input that is read often enough is first
/// staged: copied to scratch memory with each group's channels adjacent.
class SampledImages {
 public:
  static constexpr size_t kGroupChannels = 32;

  /// `reads` is how many taps are applied to each channel.
  SampledImages(const Operands& operands, double reads);

  /// The input as the microkernels find it.
  const Images& source() const { return source_; }
  const Images& output() const { return output_; }
  bool is_planar() const { return source_.block == 1; }

  size_t groups() const;
  ChannelRange group(size_t index) const;

  /// The time of applying the taps.
  double microseconds() const;

  /// The staging phase, if any, and then `sampling`.
  BoundKernel before(Phase sampling, int threads) const;

  const float* plane(const KernelCall& call, size_t image, size_t channel) const {
    return (is_staged_ ? reinterpret_cast<const float*>(call.scratch) : call.input<float>(0)) +
           source_.offset(image, channel);
  }

  /// Adjacent pixels of one image of the output, and the input's image that they come from.
  struct Results {
    size_t source_image;
    size_t image;
    size_t first_pixel;
    size_t pixels;
  };

  /// Has `compute` make a group's results. For a plain output they pass through `tile`.
  void produce(const KernelCall& call, const Results& results, ChannelRange channels, float* tile,
               absl::FunctionRef<void(const sampling::Channels&)> compute) const;
  static size_t tile_bytes(size_t pixels);

 private:
  Images input_;
  Images output_;
  double reads_;
  bool is_staged_;
  Images source_;
};

/// For a node whose first two inputs are float32.
std::optional<LayoutOffer> offer_sampling(const Node& node, Layout region);

}  // namespace graphopt::cpu
