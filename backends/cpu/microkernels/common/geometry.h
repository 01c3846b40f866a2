#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

// What the convolution and pooling kernels share about the tensors that they read and write.

namespace graphopt::cpu {

/// A batch of images whose channels lie together in blocks. A plain tensor has blocks of one, and a
/// channels-last tensor has a single block.
struct Images {
  size_t count;
  size_t channels;
  size_t height;
  size_t width;
  size_t block;

  size_t pixels() const { return height * width; }
  size_t stored_channels() const { return (channels + block - 1) / block * block; }
  size_t image_floats() const { return stored_channels() * pixels(); }
  size_t row_floats() const { return width * block; }

  size_t offset(size_t image, size_t channel, size_t pixel = 0) const {
    return image * image_floats() + channel / block * block * pixels() + pixel * block + channel % block;
  }
};

/// How a window slides along one axis.
struct Slide {
  size_t kernel = 1;
  size_t stride = 1;
  size_t dilation = 1;
  size_t pad = 0;  ///< Before the input. Behind it there is as much as the output needs.

  /// The padded input that so many neighbouring results read.
  size_t reach(size_t results) const { return (results - 1) * stride + (kernel - 1) * dilation + 1; }

  /// Where a result's window begins in the input.
  int64_t start(size_t result) const { return static_cast<int64_t>(result * stride - pad); }
};

/// A two-dimensional convolution or pooling.
struct Sliding {
  Images input;
  Images output;
  Slide down;
  Slide across;

  size_t taps() const { return down.kernel * across.kernel; }
};

struct ChannelRange {
  size_t first;
  size_t count;

  size_t end() const { return first + count; }
  friend bool operator==(const ChannelRange&, const ChannelRange&) = default;
};

/// The sizes of a convolution, each of whose filters reads the channels of its own group.
struct ConvShape : Sliding {
  size_t groups = 1;

  size_t group_channels() const { return input.channels / groups; }
  size_t group_filters() const { return output.channels / groups; }
  bool is_depthwise() const { return groups == input.channels && groups == output.channels; }

  /// The channels of all groups that have one of these filters.
  ChannelRange channels_of(size_t first_filter, size_t filters) const {
    const size_t first = first_filter / group_filters();
    const size_t last = (std::min(first_filter + filters, output.channels) - 1) / group_filters();
    return {first * group_channels(), (last + 1 - first) * group_channels()};
  }
};

/// How much of a vector of channels is real, and how much is in memory. Stored padding is zero.
struct Lanes {
  size_t real;
  size_t stored;

  static Lanes of(const Images& images, size_t channel, size_t lanes) {
    return {std::min(lanes, images.channels - channel), std::min(lanes, images.stored_channels() - channel)};
  }
};

}  // namespace graphopt::cpu
