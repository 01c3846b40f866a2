#pragma once

#include <optional>
#include <string>

#include "cpu/microkernels/f32/images.h"
#include "cpu/ops/common/epilogue_steps.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/family.h"

namespace graphopt::cpu {

/// Where a filter's taps for a channel begin in the plain weights.
struct WeightSteps {
  size_t filter;
  size_t channel;
};

/// A convolution with constant weights and its epilogue, as our own algorithms take it. A product with a
/// constant matrix is a pointwise convolution along the left factor's rows.
struct Convolution : Grouped, SinkSteps {
  ir::ConstantPtr weights;
  WeightSteps weight_steps;
  ir::ConstantPtr bias;  ///< May be null.

  /// The node's inputs that the fields above stand for.
  std::vector<size_t> prepacked_inputs;
  /// For a product whose columns go to several outputs, the width of each.
  std::vector<size_t> parts;

  /// The offset in the plain weights; nothing if the filter does not exist or belongs to another group.
  std::optional<size_t> taps_of(size_t filter, size_t channel) const {
    if (filter >= output.channels || channel / group_channels() != filter / group_filters())
      return std::nullopt;
    return filter * weight_steps.filter + channel % group_channels() * weight_steps.channel;
  }

  /// Whether a vector of filters spans groups, and so multiplies another group's channels by zero.
  bool mixes_groups() const { return groups > 1 && group_filters() % machine().lanes != 0; }

  /// A key for a packed form of the weights. It holds all that taps_of() depends on.
  std::string key_for(std::string_view form) const;

  /// The epilogue's slots for all results, and the traffic of the tensors that do not fit the cache.
  Work common_work() const;

  /// What a transformed copy of the weights is charged for its size, in slots.
  double memory_price(size_t transformed_floats) const;

  LayoutOffer offer(const Node& node, Layout region, double cost) const;
};

/// Nothing unless the node is such a convolution, and `region` suits the kernels.
std::optional<Convolution> convolution_of(const Node& node, Layout region);

/// The same for MatMul and Gemm, whose region is the plain one.
std::optional<Convolution> product_of(const Node& node, Layout region);

}  // namespace graphopt::cpu
