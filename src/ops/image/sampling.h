#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ops/image/resize.h"

// Ops that read an image between its pixels, at places that a tensor gives.

namespace graphopt::ops {

/// How one point is read.
struct Sampler {
  enum class Outside : uint8_t { Zeros, Border, Reflection };

  Resize::Mode mode = Resize::Mode::Linear;
  Outside outside = Outside::Zeros;
  bool align_corners = false;

  /// Brings a coordinate onto the image, unless there are zeros around it.
  double fold(double at, int64_t size) const;

  /// The coordinate of a place from -1 to 1.
  template <class Real>
  Real unnormalize(Real place, int64_t size) const {
    const Real half = 0.5;
    return align_corners ? (place + 1) * half * static_cast<Real>(size - 1)
                         : (place + 1) * half * static_cast<Real>(size) - half;
  }

  /// Refines the taps into the axes before by one more axis.
  std::vector<Resize::Tap> along(const std::vector<Resize::Tap>& outer, double at, int64_t size) const;
};

/// The grid holds a point for each result, from -1 to 1, with the last axis's coordinate first.
struct GridSample : Definition<GridSample> {
  static constexpr std::string_view kName = "GridSample";
  static constexpr std::array<std::string_view, 3> kOutsides{"zeros", "border", "reflection"};
  Sampler sampler;

  Fields fields() {
    return {{"mode", sampler.mode, Resize::kModes},
            {"padding_mode", sampler.outside, kOutsides},
            {"align_corners", sampler.align_corners}};
  }
  static Signature describe() { return {.inputs = {kComputable, kParameter.decisive()}}; }

  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Makes GridSample's grid. Inputs: an affine matrix for each image, and the images' shape.
struct AffineGrid : Definition<AffineGrid> {
  static constexpr std::string_view kName = "AffineGrid";
  bool align_corners = false;

  Fields fields() { return {{"align_corners", align_corners}}; }
  static Signature describe() { return {.inputs = {kReals, kSizes}}; }

  /// A lone pixel lies in the middle, as in PyTorch.
  double place(int64_t pixel, int64_t size) const {
    return size > 1 ? static_cast<double>(2 * pixel + 1 - size) /
                          static_cast<double>(align_corners ? size - 1 : size)
                    : 0;
  }

  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
