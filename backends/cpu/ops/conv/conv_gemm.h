#pragma once

#include <vector>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/prepacked_weights.h"

// A convolution as a matrix product: each result pixel is a row, and its patch gives the columns. The patches
// are never written out. The product reads them in place, or from a padded copy of one band of rows.

namespace graphopt::cpu {

/// The sizes of a lowered convolution whose bands have at most `height` rows of results.
struct Lowering {
  Sliding sliding;
  std::vector<Panel> panels;
  size_t height = 1;

  /// The most of a panel that stays in cache while a band passes it.
  size_t slice_floats;

  Lowering(const Convolution& convolution, double block_scale);

  bool is_staged() const;
  size_t depth_of(const Panel& panel) const { return panel.channels.count * sliding.taps(); }
  size_t floats_of(const Panel& panel) const { return depth_of(panel) * panel.vectors * machine().lanes; }
  size_t weight_floats() const;
  size_t widest_panel() const;  ///< In filters.

  /// What the product reads.
  Images source() const;

  // One thread's padded copy of a band, and its sums between the slices of a panel. Multiples of a cache
  // line.
  size_t staged_floats() const;
  size_t carried_floats() const;
};

/// Nothing where lowering does not apply. A network's stem reads its image in the plain layout.
std::optional<Convolution> lowerable(const Node& node, Layout region);
std::optional<Convolution> lowerable(Convolution convolution);

class LoweredProduct {
 public:
  LoweredProduct(const Convolution& convolution, Lowering lowering, Workers workers);

  const Lowering& sizes() const { return lowering_; }
  const float* weights(size_t panel) const { return weights_.of(panel); }

  /// For one thread. A multiple of a cache line.
  size_t scratch_floats() const { return staged_floats_ + carried_floats_; }

  /// The input of some rows of results, as multiply() reads it. It lasts until the next call with `scratch`.
  const float* band(const float* image, Share rows, float* scratch) const;

  /// One panel of a band's results.
  struct Part {
    const float* band;
    size_t rows;
    size_t panel;
    const float* weights;
    const float* biases;  ///< Of all filters.
    Sink sink;            ///< At the panel's first filter and the band's first pixel.
    size_t pixel_step;
    size_t vector_step;
    std::optional<Lanes> last;  ///< Of its last vector, if the output ends before the filters do.
  };

  void multiply(const Part& part, float* scratch) const;

 private:
  Columns columns_for(ChannelRange channels) const;

  Lowering lowering_;
  Images source_;
  PackedPanels weights_;
  size_t lanes_;
  std::vector<uint32_t> rows_;
  std::vector<Columns> columns_;
  std::vector<size_t> columns_of_panel_;
  size_t staged_floats_;
  size_t carried_floats_;
};

}  // namespace graphopt::cpu
