#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cpu/microkernels/f32/images.h"
#include "cpu/ops/int8/epilogue.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu::integer {

/// A convolution of bytes with constant weights, with its channels last, and with its epilogue. A product
/// with a matrix is a pointwise one, and those have one pixel in each row.
struct Problem : Grouped {
  ir::ConstantPtr weights;
  size_t filter_step = 0;  ///< In the plain weights.
  size_t channel_step = 0;
  std::vector<int16_t> weight_zeros;  ///< For each filter.

  /// For each filter, and some zeros. Empty if the result is the bare sums.
  std::vector<float> scales;
  std::vector<float> biases;

  /// The node's inputs that describe the image. Of floats, the kernel finds that out itself.
  ElementType image_type = ElementType::Undefined;
  std::optional<size_t> image_scale;
  std::optional<size_t> image_zero;

  Activations activations;
  std::optional<size_t> addend;
  std::optional<Code> addend_code;
  std::optional<Code> code;
  ByteSteps byte_steps;

  std::vector<size_t> prepacked_inputs;

  /// Nothing unless the node is such a convolution in a channels-last region, or such a product in a plain
  /// one.
  static std::optional<Problem> of(const Node& node, Layout region);

  /// A filter's weights, less their zero point, by tap and then by channel.
  void read_filter(const Tensor& plain, size_t filter, int16_t* to) const;

  /// A key for a packed form of the weights. It holds all that read_filter() depends on.
  std::string key_for(std::string_view form) const;

  /// Whether those weights fit signed bytes, whatever they are.
  bool has_centred_weights() const;

  Code image_code(const KernelCall& call) const;
  Finish finish(const KernelCall& call, const Code& image) const;

  /// The epilogue's slots for all results, and the traffic of the tensors that do not fit the cache.
  Work common_work() const;

  LayoutOffer offer(const Node& node, Layout region, double cost) const;
};

}  // namespace graphopt::cpu::integer
