#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// The microkernels of GridSample, RoiAlign and MaxRoiPool. Taps are found once, and applied to all channels.
// The pixels are floats. Weights and sums have the type T: float, or double where exactness decides.

namespace graphopt::cpu::sampling {

inline constexpr size_t kMostAxes = 3;

/// A table has room for a multiple of so many points.
inline constexpr size_t kPointBatch = 64;

/// How a GridSample turns a place into taps.
struct Grid {
  enum class Outside : uint8_t { Zeros, Border, Reflection };

  size_t axes;
  std::array<int32_t, kMostAxes> sizes;
  size_t taps_per_axis;  ///< 1 for nearest, 2 for linear and 4 for cubic.
  Outside outside;
  bool align_corners;
};

/// Arrays of [taps][room]. A tap that reads nothing has a negative pixel and a weight of 0.
template <class T>
struct PointTaps {
  int32_t* pixels;
  T* weights;
  size_t taps;
  size_t room;
  size_t points;
};

/// The same channels of each input pixel and each result.
struct Channels {
  const float* x;
  size_t x_step;  ///< From pixel to pixel.
  float* y;
  size_t y_step;
  size_t count;
};

template <class T>
struct AxisTap {
  size_t offset;  ///< In floats.
  T weight;
};

/// A region's bin along one axis.
template <class T>
struct Bin {
  std::span<const AxisTap<T>> taps;
  bool reads_zeros;  ///< Whether a maximum includes a zero from outside the image.
};

template <class T>
struct Region {
  std::span<const Bin<T>> rows;
  std::span<const Bin<T>> columns;
  bool takes_maximum;  ///< Of the weighted pixels, and not their sum.
  T divisor;           ///< Of a sum.
};

template <class T>
struct Microkernels {
  /// Fills the table from the places of its points.
  void (*locate)(const Grid& grid, const float* places, const PointTaps<T>& taps);

  /// Samples one plane, with a vector of points at a time.
  void (*sample_plane)(const PointTaps<T>& taps, const float* x, float* y);

  /// Samples adjacent channels, one point after another.
  void (*sample_channels)(const PointTaps<T>& taps, const Channels& channels);

  /// Gives a result for each bin. The input's channels are `channel_step` apart, and gathered unless that
  /// is 1.
  void (*pool_region)(const Region<T>& region, const Channels& channels, int32_t channel_step);
};

template <class T>
Microkernels<T> microkernels();

}  // namespace graphopt::cpu::sampling
