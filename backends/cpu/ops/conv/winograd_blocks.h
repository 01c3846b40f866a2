#pragma once

#include <array>
#include <vector>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/winograd_filters.h"

// How a Winograd convolution divides into tasks, and what they cost.

namespace graphopt::cpu::winograd {

/// The GEMMs of a tile, which hold for any batch, height and width.
struct Products {
  Products(const Convolution& convolution, size_t side);

  std::vector<PointKind> kinds;
  std::vector<Strip> strips;
  size_t span;
  size_t points;
  size_t lanes;
  size_t input_vectors;
  size_t phase_vectors;  ///< The input vectors of all phases.
  size_t output_vectors = 0;
  size_t strip_vectors = 0;  ///< Of the widest strip.
  size_t weight_floats = 0;
};

/// As a rule a task is one block of tiles times one strip, from input to output. A block's transformed inputs
/// stay in its thread's cache, and serve all its strips.
///
/// A small image has too few such tasks for many threads. It is then *staged*: all tiles are one block in
/// shared memory, and the input transforms, the GEMMs and the output transforms are three phases.
class Blocks {
 public:
  Blocks(const Products& products, size_t tiles, double block_scale, size_t threads);

  bool is_staged() const { return is_staged_; }
  size_t count() const { return count_; }
  size_t tasks() const { return count_ * products_.strips.size(); }

  Share tiles_of(size_t block) const;
  size_t most_tiles() const;

  /// From one point of a block to the next, if each has so many vectors of channels.
  size_t point_step(size_t vectors) const;

  Work work() const;
  std::array<Work, 3> work_of_stages() const;

  /// The time on all threads, together with `other` work.
  double cost(const Work& other) const;

 private:
  double transform_fma_cycles() const;

  /// Of all points, strips and blocks, if the tiles form so many blocks.
  double gemm_fma_cycles_in(size_t blocks) const;
  double staged_cost(const Work& other) const;

  const Products& products_;
  size_t tiles_;
  size_t threads_;
  size_t count_;
  size_t granule_;  // A block begins at a multiple of so many tiles.
  bool is_staged_ = false;
};

}  // namespace graphopt::cpu::winograd
