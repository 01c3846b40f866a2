#pragma once

#include <optional>
#include <vector>

#include "ops/common/window.h"
#include "ops/definition.h"

// Transposed convolution, and the ops that put its parts together.

namespace graphopt::ops {

/// Inputs: x [N, C, spatial...], weights [C, M / group, kernel...] and an optional bias [M].
struct ConvTranspose : Definition<ConvTranspose> {
  static constexpr std::string_view kName = "ConvTranspose";
  Window window;
  int64_t group = 1;
  Ints output_padding;
  Ints output_shape;

  Fields fields();
  static Signature describe() {
    return {.inputs = {kReals, kReals, kReals.optional()}, .traits = {.exactness = ExactnessRule::Product}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// For each spatial axis, the window of the convolution that it transposes, without the sizes. The result
  /// is (input - 1) * stride + extent less both pads, which may be negative. Nothing if they depend on a free
  /// size.
  std::optional<WindowGeometry> axes(const Dims& input, const Ints& kernel) const;

  /// The same with the sizes: that convolution reads this op's result.
  WindowGeometry geometry(const Shape& input, const Shape& weights) const;
};

/// Sums the columns [N, C * taps, positions] into the images that a window would have cut them from. Its
/// other inputs are the sizes of an image and of the window.
struct Col2Im : Definition<Col2Im> {
  static constexpr std::string_view kName = "Col2Im";
  Window window;

  Fields fields() { return window.fields(); }
  static Signature describe() { return {.inputs = {kComputable, kSizes, kSizes}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Takes channels ordered by group, phase and channel, and puts the phases side by side in space: each axis
/// grows by its factor, and then loses what `crops` gives, first for all beginnings and then for all ends.
struct Interleave : Definition<Interleave> {
  static constexpr std::string_view kName = "Interleave";
  static constexpr bool kIsStandard = false;
  Ints factors;
  Ints crops;
  int64_t group = 1;

  struct Source {
    int64_t phase;
    int64_t pixel;
  };

  Fields fields() { return {{"factors", factors}, {"crops", crops}, {"group", group}}; }
  static Signature describe() {
    return {.inputs = {kData}, .traits = {.exactness = ExactnessRule::Resampling}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// For each pixel of the result.
  std::vector<Source> sources(const Shape& input, const Shape& result) const;

  /// The input's channel that a phase of the result's `channel` has.
  int64_t channel_of(int64_t channel, int64_t phase, const Shape& input, const Shape& result) const {
    const int64_t per_group = result[1] / group;
    return channel / per_group * (input[1] / group) + phase * per_group + channel % per_group;
  }
};

}  // namespace graphopt::ops
