#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/ops/common/window.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu::int8 {

/// How the filters lie in the plain weights.
struct PlainFilters {
  size_t taps = 1;
  size_t channels = 0;
  size_t filter_step = 0;
  size_t channel_step = 0;
  std::vector<int16_t> zeros;  ///< For each filter.

  size_t size() const { return taps * channels; }

  // A filter's weights, less their zero point, by tap and then by channel.
  void read(const Tensor& plain, size_t filter, int16_t* to) const;
  void write(const int16_t* from, size_t filter, Tensor& plain) const;
};

/// An int8 convolution in channels-last, with constant weights, and its epilogue. A GEMM is a pointwise
/// convolution. Its image, like a signal's, is a single column of pixels, so that bands can divide it.
///
/// The sizes of its images are typical ones, for estimates. A run takes them from shape_for().
struct Problem : ConvShape {
  std::optional<SlidingWindow> window;  ///< A GEMM has none.
  bool is_signal = false;

  ir::ConstantPtr weights;
  PlainFilters filters;

  /// For each filter, and some zeros. Empty if the result is the bare sums.
  std::vector<float> scales;
  std::vector<float> biases;

  /// The input's type, and the node's inputs that hold its quantization parameters. A float32 input is
  /// quantized dynamically.
  ElementType input_type = ElementType::Undefined;
  std::optional<size_t> input_scale;
  std::optional<size_t> input_zero_point;

  Activations activations;
  std::vector<std::shared_ptr<const FormulaProgram>> programs;  ///< Of the activations.
  std::optional<size_t> residual;
  std::optional<U8QuantParams> residual_params;
  std::optional<U8QuantParams> output_params;
  Int8Steps int8_steps;

  std::vector<size_t> prepacked_inputs;

  /// Nothing unless the node is such a convolution in a channels-last region, or such a GEMM in a plain one.
  static std::optional<Problem> of(const Node& node, Layout region);

  /// Nothing if the kernels cannot serve these sizes.
  std::optional<ConvShape> shape_for(const Operands& operands) const;

  /// The axis along which neighbouring pixels are neighbours in memory.
  const Slide& innermost() const { return is_signal ? down : across; }

  /// The cache key of prepacked weights. It covers all that PlainFilters depends on.
  std::string key_for(std::string_view form) const;

  /// Whether the weights, less their zero points, are sure to fit int8.
  bool has_centred_weights() const;

  U8QuantParams input_params(const KernelCall& call) const;
  Requantization requantization(const KernelCall& call, const U8QuantParams& image) const;

  /// The epilogue's FMA cycles for all results, and the traffic of the tensors that do not fit the cache.
  Work common_work(const ConvShape& shape) const;

  LayoutOffer offer(const Node& node, Layout region, double cost) const;
};

}  // namespace graphopt::cpu::int8
