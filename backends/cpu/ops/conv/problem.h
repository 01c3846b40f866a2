#pragma once

#include <optional>
#include <string>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/ops/common/epilogue_spec.h"
#include "cpu/ops/common/window.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/registry.h"
#include "ops/quantization/block_weights.h"

namespace graphopt::cpu {

/// Where a filter's taps for a channel begin in the plain weights.
struct WeightSteps {
  size_t filter;
  size_t channel;
};

/// For weights that are codes.
struct BlockQuantization {
  ops::BlockFormat format;
  ir::ConstantPtr scales;
  ir::ConstantPtr zeros;  ///< May be null.
};

/// A float32 convolution with constant weights, and its epilogue, as our own kernels take it. A GEMM with a
/// constant B is a pointwise convolution over the rows of A. Where batch, height or width are free, it
/// holds their typical values, and sliding_for() gives those of a run.
struct Convolution : ConvShape, EpilogueSpec {
  ir::ConstantPtr weights;
  WeightSteps weight_steps;
  ir::ConstantPtr bias;  ///< May be null.
  std::optional<BlockQuantization> blocks;

  /// The node's inputs that the fields above stand for.
  std::vector<size_t> prepacked_inputs;
  /// For a GEMM whose columns go to several outputs, the width of each.
  std::vector<size_t> parts;

  std::optional<SlidingWindow> window;  ///< Nothing for a GEMM.
  bool transposes_a = false;
  bool is_paired = false;  ///< Whether its panels must suit the paired GEMM.

  bool can_be_paired() const;

  /// The sizes of a run in which the node's input `image` is convolved. Nothing if the kernels cannot take
  /// them.
  std::optional<Sliding> sliding_for(const Operands& operands, size_t image = 0) const;

  /// The offset in the plain weights; nothing if the filter does not exist or belongs to another group.
  std::optional<size_t> taps_of(size_t filter, size_t channel) const {
    if (filter >= output.channels || channel / group_channels() != filter / group_filters())
      return std::nullopt;
    return filter * weight_steps.filter + channel % group_channels() * weight_steps.channel;
  }

  /// Whether a vector of filters spans groups, and so multiplies another group's channels by zero.
  bool mixes_groups() const { return groups > 1 && group_filters() % processor().lanes != 0; }

  /// The cache key of prepacked weights. It covers all that taps_of() depends on.
  std::string key_for(std::string_view form) const;

  /// The epilogue's FMA cycles for all results, and the traffic of the tensors that do not fit the cache.
  Work common_work(const Sliding& sliding) const;

  /// The penalty, in FMA cycles, for the size of transformed weights.
  double memory_price(size_t transformed_floats) const;

  LayoutOffer offer(const Node& node, Layout region, double cost) const;
  target::KernelInfo kernel_info(std::string name) const;
};

/// Nothing unless the node is such a convolution, and `region` suits the kernels.
std::optional<Convolution> convolution_of(const Node& node, Layout region);

/// A GEMM of one row with the weights in the node's input 1, and if they are codes, in the two after it.
/// Nothing unless they are constant, and stand for float32.
std::optional<Convolution> weights_of_gemm(const Node& node, bool is_transposed,
                                           const ops::BlockFormat* format);

/// As convolution_of(), for MatMul, Gemm and MatMulNBits, whose region is the plain one.
std::optional<Convolution> convolution_of_gemm(const Node& node, Layout region);

}  // namespace graphopt::cpu
