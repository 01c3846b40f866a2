#pragma once

#include <vector>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/prepacked_weights.h"

// Implicit GEMM: im2col without the im2col buffer. Each output pixel is a row of A, and its input patch gives
// the columns. The patches are never written out: the GEMM microkernel reads them through tables of offsets,
// in place or from a padded copy of one band of rows.

namespace graphopt::cpu {

/// The sizes of an implicit GEMM whose bands have at most `height` output rows.
struct ImplicitGemmShape {
  Sliding sliding;
  std::vector<Panel> panels;
  size_t height = 1;

  /// How much of a panel stays in cache while a band is multiplied by it.
  size_t slice_floats;

  ImplicitGemmShape(const Convolution& convolution, double block_scale);

  bool is_padded() const;
  size_t depth_of(const Panel& panel) const { return panel.channels.count * sliding.taps(); }
  size_t floats_of(const Panel& panel) const { return depth_of(panel) * panel.vectors * processor().lanes; }
  size_t weight_floats() const;
  size_t widest_panel() const;  ///< In filters.

  /// The image that the GEMM reads: the input, or the padded copy of a band.
  Images source() const;

  // Scratch sizes for one thread, in whole cache lines: the padded band, and the partial sums between slices.
  size_t padded_floats() const;
  size_t partial_sum_floats() const;
};

/// Nothing if implicit GEMM does not apply. A network's first convolution reads its image in the plain
/// layout.
std::optional<Convolution> as_implicit_gemm(const Node& node, Layout region);
std::optional<Convolution> as_implicit_gemm(Convolution convolution);

/// Computes one band of output rows. The kernels that divide a convolution into bands share it.
class ImplicitGemmBand {
 public:
  ImplicitGemmBand(const Convolution& convolution, ImplicitGemmShape shape, Workers workers);

  const ImplicitGemmShape& shape() const { return shape_; }
  const float* weights(size_t panel) const { return weights_.of(panel); }

  /// For one thread. A multiple of a cache line.
  size_t scratch_floats() const { return padded_floats_ + partial_sum_floats_; }

  /// The input for some output rows, ready for multiply(). Unless it `is_new`, the last call left it in
  /// `scratch`.
  const float* band(const float* image, Share rows, float* scratch, bool is_new) const;

  /// One panel of a band's results.
  struct Part {
    const float* band;
    size_t rows;
    size_t panel;
    const float* weights;
    const float* biases;  ///< Of all filters.
    Epilogue epilogue;    ///< At the panel's first filter and the band's first pixel.
    size_t pixel_step;
    size_t vector_step;
    std::optional<Lanes> last;  ///< Of its last vector, if the output ends before the filters do.
  };

  void multiply(const Part& part, float* scratch) const;

 private:
  Columns columns_for(ChannelRange channels) const;

  ImplicitGemmShape shape_;
  Images source_;
  PrepackedPanels weights_;
  size_t lanes_;
  std::vector<uint32_t> rows_;
  std::vector<Columns> columns_;
  std::vector<size_t> columns_of_panel_;
  size_t padded_floats_;
  size_t partial_sum_floats_;
};

}  // namespace graphopt::cpu
