#pragma once

#include <cstddef>

#include "cpu/microkernels/f32/gemm.h"

// A GEMM that also works the vector adders, which on AMD's Zen have ports of their own. Of every four terms
// of a sum, the first two take one multiplication, by Winograd's inner-product identity:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The last two products are summed once for each row and each column. The identity is only accurate if a and
// b have one magnitude, so both are packed in blocks of the depth, scaled by powers of two.

namespace graphopt::cpu::paired {

/// Of the register tile, and so of the widest panel.
inline constexpr size_t kVectors = 2;

/// A wild input would drown the results that ignore it. So a tile is multiplied plainly if the size of a
/// row's block comes from fewer elements than this, and no column of B may ignore as many.
inline constexpr size_t kFewestTerms = 4;

struct Tile {
  size_t rows;
  size_t most_chunks;  ///< Of a block, so that B's stays in the L1 cache.
};
Tile tile();

/// Powers of two that even out B. A line of zeros has 0 for both.
struct Scales {
  const float* magnitudes;
  const float* reciprocals;

  Scales from(size_t first) const { return {magnitudes + first, reciprocals + first}; }
};

/// For a block of A with so many rows and chunks.
size_t packed_floats(size_t rows, size_t chunks);

/// `a` is chunked, and has the columns of one block. Each is weighted by the magnitude of its row of B.
void pack_a(const gemm::MatrixA& a, Scales of_depth, float* packed);

/// What is added to the products: a bias, or the sums of the earlier blocks.
struct Start {
  const float* data;
  size_t row_step;
  size_t vector_step;
};

struct Block {
  gemm::MatrixA a;  ///< For the tiles that the identity does not suit.
  const float* packed_a;
  Scales of_depth;
  gemm::PanelB b;  ///< From the block's first row on.
  Scales of_columns;
  Start start;

  float* sums;          ///< Room for them, as [vector][row], with whole tiles of rows.
  const float* next_b;  ///< A block's bytes are prefetched from there.
};

/// Without a result, the sums are left in their room.
void multiply(const Block& block, const gemm::Result* result);

/// Finds the scales of a panel's columns, and adds what its rows and columns hold to the totals.
struct PanelSurvey {
  gemm::PanelB panel;
  size_t depth;
  float* magnitudes;
  float* reciprocals;
  float* tiny_weights;  ///< How many each column has.
  float* row_totals;    ///< A vector for each row, to which the scaled magnitudes are added.
};

void survey(const PanelSurvey& survey);

}  // namespace graphopt::cpu::paired
