#pragma once

#include <memory>
#include <vector>

#include "base/rounding.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/panels.h"
#include "cpu/select/registry.h"

// The operands of gemm::multiply, for layers whose weights may be constant or computed.

namespace graphopt::cpu {

/// Whether it is known to exceed kLongestSum.
bool is_too_long_a_sum(const ir::Dim& terms);

/// Cuts the columns of B into panels of nearly equal width, and calls visit(first, count) for each.
template <class Visit>
void for_each_panel(size_t columns, const Visit& visit) {
  const gemm::Registers registers = gemm::registers();
  const size_t vectors = divide_up(columns, registers.lanes);
  const size_t panels = divide_up(vectors, registers.panel_vectors);
  for (size_t panel = 0; panel < panels; ++panel) {
    const Share own(vectors, panels, panel);
    visit(own.begin * registers.lanes,
          std::min(own.end * registers.lanes, columns) - own.begin * registers.lanes);
  }
}

/// The offsets of matrices A whose rows are `row_step` apart.
class RowMajorA {
 public:
  RowMajorA(size_t most_rows, size_t row_step, Columns columns);
  RowMajorA(size_t most_rows, size_t depth) : RowMajorA(most_rows, depth, Columns::in_a_row(0, depth)) {}

  gemm::MatrixA at(const float* data, size_t rows) const {
    return {data, std::span(rows_).first(rows), columns_.offsets, columns_.is_chunked};
  }

 private:
  std::vector<uint32_t> rows_;
  Columns columns_;
};

/// Weights [sets][matrices][columns][channels][taps], packed as matrices B whose rows are ordered by tap and
/// then by channel. The same panel of a set's matrices lies together, as a gemm::Series.
class WeightPanels {
 public:
  struct Extents {
    size_t sets;
    size_t matrices;
    size_t columns;
    size_t channels;
    size_t taps = 1;
  };

  explicit WeightPanels(const Extents& extents);

  size_t depth() const { return extents_.channels * extents_.taps; }
  size_t count() const { return panels_; }
  size_t padded_columns() const { return vectors_ * lanes_; }
  size_t bytes() const {
    return extents_.sets * extents_.matrices * padded_columns() * depth() * sizeof(float);
  }

  /// The columns of some panels, without their padding.
  Share columns_of(Share panels) const {
    return {first_vector(panels.begin) * lanes_,
            std::min(first_vector(panels.end) * lanes_, extents_.columns)};
  }

  gemm::PanelB at(const float* packed, size_t set, size_t panel, size_t matrix = 0) const {
    return {packed + offset_of(set, panel, matrix), first_vector(panel + 1) - first_vector(panel)};
  }

  std::shared_ptr<const std::byte> prepack(const ir::Constant& weights, Workers workers) const;

  /// A phase that packs one of the node's inputs into shared scratch memory.
  Phase packing(size_t input, size_t scratch_offset, int threads) const;

 private:
  size_t first_vector(size_t panel) const { return first_vectors_[panel]; }
  size_t offset_of(size_t set, size_t panel, size_t matrix) const {
    const size_t first = first_vector(panel);
    return ((set * vectors_ + first) * extents_.matrices + matrix * (first_vector(panel + 1) - first)) *
           lanes_ * depth();
  }

  // An item is one panel of one matrix.
  size_t items() const { return extents_.sets * panels_ * extents_.matrices; }
  ir::CopiedBlock block_of(size_t item, size_t tap) const;
  void pack(const float* plain, float* packed, Share items) const;

  Extents extents_;
  size_t lanes_;
  size_t vectors_;
  size_t panels_;
  SmallVector<size_t, 16> first_vectors_;  // Spares each step of a recurrent layer the divisions.
};

}  // namespace graphopt::cpu
