#pragma once

#include <optional>
#include <vector>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/tiled_op.h"
#include "cpu/ops/conv/conv_epilogue.h"
#include "cpu/ops/conv/narrow_panels.h"
#include "cpu/ops/conv/prepacked_weights.h"

// Implicit GEMM: im2col without the im2col buffer. Each output pixel is a row of A, and its input patch gives
// the columns. The patches are never written out: the GEMM microkernel reads them through tables of offsets,
// in place or from a padded copy of one band of rows.

namespace graphopt::cpu {

/// Nothing if implicit GEMM does not apply. A network's first convolution reads its image in the plain
/// layout.
std::optional<Convolution> as_implicit_gemm(const Node& node, Layout region);

bool suits_implicit_gemm(const Convolution& convolution);

/// Whether it slides along a single row.
bool is_signal(const Sliding& sliding);

/// Whether some window leaves the input.
bool is_padded(const Sliding& sliding);

/// The same convolution with as many rows as it can have, since bands are made of rows.
Sliding with_most_rows(Sliding sliding);

/// The image that the GEMM reads for `height` output rows: the input, or a padded copy of the band.
Images band_source(const Sliding& sliding, size_t height);

/// The sizes of matrix B.
struct GemmPanels {
  GemmPanels(const Convolution& convolution, double block_scale, size_t threads);

  size_t depth_of(const Panel& panel) const { return panel.channels.count * taps; }

  std::vector<Panel> list;
  size_t taps;
  size_t lanes;

  /// How much of a panel stays in cache while a band is multiplied by it.
  size_t slice_floats;
  size_t weight_floats = 0;
  size_t widest = 0;  ///< In filters.
  bool has_slices = false;
};

/// All of an implicit GEMM that holds for any batch, height and width.
class ImplicitGemm final : public Tileable {
 public:
  /// `threads` is the number of those that divide its panels among them.
  ImplicitGemm(const Convolution& convolution, double block_scale, size_t threads = 1);

  const Convolution& convolution() const { return convolution_; }
  const GemmPanels& panels() const { return panels_; }
  const ConvEpilogue& epilogue() const { return epilogue_; }

  /// Null unless the weights are stored narrow.
  const NarrowPanels* narrow() const { return narrow_ ? &*narrow_ : nullptr; }

  /// Some rows of a panel, or all. Narrow ones are unpacked into `room`.
  const float* weights(size_t panel, Share rows, float* room) const;
  const float* weights(size_t panel, float* room) const {
    return weights(panel, {0, panels_.depth_of(panels_.list[panel])}, room);
  }
  size_t room_floats(size_t rows) const {
    return narrow_ ? round_up(rows, narrow::kRun) * panels_.widest : 0;
  }

  /// Where a row of a panel is stored, for prefetching.
  const void* address(size_t panel, size_t row) const;

  /// For reports: the algorithm, and the format of narrow weights.
  std::string kernel_name(std::string_view algorithm) const;

  /// Some vectors of filters of one part, from a pixel on.
  struct Place {
    size_t image;
    size_t pixel;
    size_t part;
    size_t filter;
    size_t vectors;
  };

  /// Where their results go in a call whose output, with all its parts, has these sizes.
  gemm::Result result_at(const KernelCall& call, const Images& output, const Place& place) const;

  /// A second call does nothing.
  void prepack(Workers workers) override;
  std::optional<Sliding> sliding_over(const Images& input) const override;
  Work work(const Sliding& sliding) const override;
  std::unique_ptr<TiledOp> bind(const Sliding& sliding, size_t most_rows) const override;

 private:
  friend class ImplicitGemmBand;

  Convolution convolution_;
  GemmPanels panels_;
  ConvEpilogue epilogue_;
  std::optional<PrepackedPanels> weights_;
  std::optional<NarrowPanels> narrow_;  // Instead.
  std::vector<size_t> part_starts_;

  // One for each range of channels. Where a row of A is one run in memory, its columns are fixed.
  std::vector<Columns> fixed_columns_;
  std::vector<ColumnPattern> patterns_;
  std::vector<size_t> columns_of_panel_;
};

/// An implicit GEMM with its tables for one set of sizes. It computes bands of up to `height` output rows.
class ImplicitGemmBand final : public TiledOp {
 public:
  ImplicitGemmBand(const ImplicitGemm& gemm, const Sliding& sliding, size_t height);

  const Sliding& sliding() const { return sliding_; }

  Tile reads(const Tile& tile) const override;

  /// The padded band, and the partial sums between slices.
  size_t scratch_floats() const override { return padded_floats_ + partial_sum_floats_; }

  size_t padded_floats() const { return padded_floats_; }

  void compute(const TileCall& args) const override;

  // The parts of compute(), for a kernel that changes the weights or scatters the results.

  /// The input for some output rows. Unless it `is_new`, the last call left it in `scratch`.
  const float* band(const float* image, Share rows, float* scratch, bool is_new) const;

  /// Matrix A for one panel and some pixels, which are counted from the band's first row.
  gemm::MatrixA matrix(const float* band, Share pixels, size_t panel) const;

  void multiply(const gemm::MatrixA& a, size_t panel, const float* weights, const gemm::Result& result,
                float* scratch) const;

 private:
  const ImplicitGemm& gemm_;
  Sliding sliding_;
  Images source_;
  std::vector<uint32_t> rows_;
  std::vector<Columns> columns_;  // Empty where they are fixed.
  size_t padded_floats_;
  size_t partial_sum_floats_;
};

}  // namespace graphopt::cpu
