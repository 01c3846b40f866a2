#pragma once

#include <cstddef>
#include <span>

#include "cpu/microkernels/common/geometry.h"

namespace graphopt::cpu {

inline constexpr size_t kMostDeformedAxes = 3;

struct DeformedAxis {
  size_t input;
  size_t output;
  Slide slide;
};

/// The im2col of a deformable convolution, for some points of the result and the channels of one offset
/// group. With the channels last, a sample is a weighted sum of whole vectors.
struct DeformedPatches {
  std::span<const DeformedAxis> axes;
  size_t first_point;
  size_t points;
  size_t all_points;

  const float* image;  ///< [pixel][channel], and then one pixel of zeros. A vector past that is readable.
  size_t pixel_step;
  size_t channels;

  const float* offsets;  ///< [tap][axis][point]
  const float* mask;     ///< [tap][point], or null.

  float* patches;  ///< [point][tap][channel]. The channels of a tap are overwritten up to a whole vector.
  size_t point_step;
  size_t tap_step;
};

void fill_patches(const DeformedPatches& job);

}  // namespace graphopt::cpu
