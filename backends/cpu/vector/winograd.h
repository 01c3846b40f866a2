#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/vector/functions.h"

// 3x3 convolution with stride 1 by Winograd's F(m x m, 3 x 3), after Lavin and Gray. The image is cut into
// tiles of m x m results. A tile's (m + 2)^2 input pixels and the filters are transformed into as many
// points; for each point, one matrix product sums over the channels; and the sums are transformed back.

namespace graphopt::cpu::winograd {

/// What the chosen instruction set's kernel is built around.
struct VectorShape {
  size_t lanes;
  size_t panel_vectors;
  size_t tile_rows;
};
VectorShape vector_shape();

/// Images whose channels lie together in blocks. Channels-last is the case of a single block.
struct Images {
  int64_t height;
  int64_t width;
  size_t channels;
  size_t block;

  size_t stored_channels() const { return (channels + block - 1) / block * block; }

  size_t plane_offset(size_t image, size_t channel) const {
    return (image * stored_channels() + channel / block * block) * height * width + channel % block;
  }
};

/// Neighbouring filters that are multiplied together. Their weights are packed as [point][channel][filter].
struct Panel {
  size_t first_filter;
  size_t vectors;
};

struct Problem {
  size_t tile_side;  ///< m: 2 or 4.
  Images input;
  Images output;
  int64_t pad_top;
  int64_t pad_left;

  size_t points() const { return (tile_side + 2) * (tile_side + 2); }
  size_t tiles_across() const { return (output.width + tile_side - 1) / tile_side; }
  size_t tiles_per_image() const { return (output.height + tile_side - 1) / tile_side * tiles_across(); }
};

/// An epilogue step. The other value of a binary one lies as the output does.
struct Step {
  Function function;
  const float* operand;
};

/// Some tiles times some panels, with the transformed data staying in the cache.
struct Task {
  const float* input;
  const float* weights;
  const float* bias;  ///< May be null.
  std::span<const Step> epilogue;
  float* output;
  size_t first_tile;
  size_t tile_count;
  std::span<const Panel> panels;
  float* scratch;
};

/// What a task of so many tiles needs.
size_t scratch_floats(const Problem& problem, size_t tile_count);

void run(const Problem& problem, const Task& task);

}  // namespace graphopt::cpu::winograd
