#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/f32/epilogue.h"

// The transforms of Winograd's convolution, after Lavin and Gray. The output is cut into tiles. A tile's
// input pixels and the filters are transformed into points; for each point, one GEMM sums over the channels;
// and the sums are transformed back.
//
// A stride splits input and filter into phases, by position modulo the stride, and a long filter is cut into
// further ones. Each phase is a convolution with stride 1 and fewer taps, so phases are summed over just as
// channels are. With a dilation, a tile's pixels lie that far apart, and the tiles interleave.

namespace graphopt::cpu::winograd {

inline constexpr size_t kSmallestTile = 2;
inline constexpr size_t kLargestTile = 6;
inline constexpr size_t kMostTaps = 5;

/// How one axis is cut into tiles. Along a kernel of one tap nothing is transformed.
struct Axis : Slide {
  Axis(const Slide& slide, size_t tile_side) : Slide(slide) {
    if (kernel == 1) {
      dilation = 1;
      return;
    }
    const size_t strided_taps = (kernel + stride - 1) / stride;
    const size_t pieces = (strided_taps + kMostTaps - 1) / kMostTaps;
    side = tile_side;
    taps = (strided_taps + pieces - 1) / pieces;
    phases = stride * pieces;
  }

  size_t span() const { return side + taps - 1; }

  /// A phase's further taps follow at the stride.
  size_t first_tap(size_t phase) const { return phase % stride + phase / stride * taps * stride; }
  bool has_all_taps(size_t phase) const { return first_tap(phase) + (taps - 1) * stride < kernel; }

  /// Between the input pixels of a tile.
  size_t step() const { return stride * dilation; }

  size_t tiles(size_t results) const {
    return results / (side * dilation) * dilation + std::min(results % (side * dilation), dilation);
  }

  size_t side = 1;
  size_t taps = 1;  ///< Of the longest phase.
  size_t phases = 1;
};

/// A tile is a square, with one kernel and stride on both axes, or a line.
struct Tiling {
  Tiling(const Sliding& sliding, size_t side)
      : input(sliding.input),
        output(sliding.output),
        down(sliding.down, side),
        across(sliding.across, side) {}

  bool is_line() const { return down.kernel == 1 || across.kernel == 1; }

  /// An axis that is transformed.
  const Axis& along() const { return across.kernel > 1 ? across : down; }

  size_t phases() const { return down.phases * across.phases; }
  size_t points() const { return down.span() * across.span(); }
  size_t tiles_across() const { return across.tiles(output.width); }
  size_t tiles_per_image() const { return down.tiles(output.height) * tiles_across(); }
  size_t tiles() const { return output.count * tiles_per_image(); }

  Images input;
  Images output;
  Axis down;
  Axis across;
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
  const float* data;  ///< [y][x][filter], with each axis's Axis::taps.
  size_t filters;     ///< Whole vectors.
};

/// Writes point number i to points[i] + offset, unless points[i] is null.
void transform_filters(const Tiling& tiling, const FilterTaps& taps, float* const* points, size_t offset);

}  // namespace graphopt::cpu::winograd
