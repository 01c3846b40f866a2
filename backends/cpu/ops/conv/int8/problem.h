#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu::int8 {

/// An int8 convolution in channels-last, with constant weights, and its epilogue. A GEMM is a pointwise
/// convolution, whose image is a single column of pixels.
struct Problem : ConvShape {
  ir::ConstantPtr weights;
  size_t filter_step = 0;  ///< In the plain weights.
  size_t channel_step = 0;
  std::vector<int16_t> weight_zeros;  ///< For each filter.

  /// For each filter, and some zeros. Empty if the result is the bare sums.
  std::vector<float> scales;
  std::vector<float> biases;

  /// The input's type, and the node's inputs that hold its quantization parameters. A float32 input is
  /// quantized dynamically.
  ElementType input_type = ElementType::Undefined;
  std::optional<size_t> input_scale;
  std::optional<size_t> input_zero_point;

  Activations activations;
  std::optional<size_t> residual;
  std::optional<U8QuantParams> residual_params;
  std::optional<U8QuantParams> output_params;
  Int8Steps int8_steps;

  std::vector<size_t> prepacked_inputs;

  /// Nothing unless the node is such a convolution in a channels-last region, or such a GEMM in a plain one.
  static std::optional<Problem> of(const Node& node, Layout region);

  /// A filter's weights, less their zero point, by tap and then by channel.
  void read_filter(const Tensor& plain, size_t filter, int16_t* to) const;

  /// The cache key of prepacked weights. It covers all that read_filter() depends on.
  std::string key_for(std::string_view form) const;

  /// Whether the zero points guarantee that those weights fit int8.
  bool has_centred_weights() const;

  U8QuantParams input_params(const KernelCall& call) const;
  Requantization requantization(const KernelCall& call, const U8QuantParams& image) const;

  /// The epilogue's FMA cycles for all results, and the traffic of the tensors that do not fit the cache.
  Work common_work() const;

  LayoutOffer offer(const Node& node, Layout region, double cost) const;
};

}  // namespace graphopt::cpu::int8
