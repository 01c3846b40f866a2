#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/f32/epilogue.h"

// The transforms of Winograd's convolution, after Lavin and Gray. The output is cut into square tiles. A
// tile's input pixels and the filters are transformed into points; for each point, one GEMM sums over the
// channels; and the sums are transformed back.
//
// A stride splits input and filter into phases, by position modulo the stride. Each phase is a convolution
// with stride 1 and fewer taps, so phases are summed over just as channels are.

namespace graphopt::cpu::winograd {

inline constexpr size_t kSmallestTile = 2;
inline constexpr size_t kLargestTile = 6;
inline constexpr size_t kMostTaps = 5;

/// Kernel and stride are the same on both axes.
struct Tiling {
  Sliding sliding;
  size_t side;

  size_t stride() const { return sliding.down.stride; }
  size_t phases() const { return stride() * stride(); }

  /// Along one axis: the taps of the longest phase, and the points.
  size_t taps() const { return (sliding.down.kernel + stride() - 1) / stride(); }
  size_t span() const { return side + taps() - 1; }

  size_t points() const { return span() * span(); }
  size_t tiles_across() const { return (sliding.output.width + side - 1) / side; }
  size_t tiles_per_image() const { return (sliding.output.height + side - 1) / side * tiles_across(); }
  size_t tiles() const { return sliding.output.count * tiles_per_image(); }
};

/// One vector of channels of some neighbouring tiles, as [point][tile][lane].
struct Transformed {
  float* data;
  size_t point_step;
  size_t first_tile;
  size_t tiles;

  Transformed at(size_t offset) const { return {data + offset, point_step, first_tile, tiles}; }
};

void transform_inputs(const Tiling& tiling, const float* input, size_t channel, size_t phase,
                      const Transformed& points);

/// `bias` is the vector's own.
void transform_outputs(const Tiling& tiling, const Transformed& sums, size_t filter, const float* bias,
                       const Epilogue& epilogue);

/// One channel and phase of some filters.
struct FilterTaps {
  const float* data;  ///< [y][x][filter], with Tiling::taps() along both axes.
  size_t filters;     ///< Whole vectors.
};

/// Writes point number i to points[i] + offset, unless points[i] is null.
void transform_filters(const Tiling& tiling, const FilterTaps& taps, float* const* points, size_t offset);

}  // namespace graphopt::cpu::winograd
