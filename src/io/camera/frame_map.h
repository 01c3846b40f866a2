#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "io/camera/frame_format.h"

namespace graphopt {

/// Refuses a size, a number of channels, a mean or a scale that no tensor can have.
void check_image_options(const ImageOptions& options);

/// Where the frame goes in a tensor of the options' size, which must be set.
ImagePlacement place_frame(const FrameFormat& frame, const ImageOptions& options);

/// How a frame becomes a tensor of floats, as tables that every backend's kernel follows.
struct FrameMap {
  /// The tensor's pixels from `begin` to `end` show the frame; the others are border. Each is a weighted sum
  /// of `taps` neighbours.
  struct Axis {
    size_t begin = 0;
    size_t end = 0;
    size_t taps = 1;
    std::vector<uint32_t> firsts;
    std::vector<float> weights;

    size_t size() const { return end - begin; }
    bool holds(size_t position) const { return position >= begin && position < end; }
  };

  using Colour = std::array<float, 3>;

  FrameMap(const FrameFormat& format, const ImageOptions& options, const ImagePlacement& placement);

  /// One channel of the tensor, from a colour in the frame's order.
  float channel_of(const Colour& colour, size_t channel) const;

  /// The plain kernel.
  void apply(const uint8_t* bytes, float* tensor) const;

  /// The same for an RGB or grey image of 16-bit samples, with no gap between its rows.
  void apply(const uint16_t* samples, float* tensor) const;

  FrameFormat frame;
  size_t pitch;
  size_t colours;

  size_t height;
  size_t width;
  size_t channels;
  bool is_planar;

  Axis rows;
  Axis columns;
  std::array<Colour, 3> mix{};  ///< For each channel, the share of each colour.
  Colour mean;
  Colour scale;
  Colour border;
};

}  // namespace graphopt
