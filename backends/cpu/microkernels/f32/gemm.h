#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/microkernels/f32/epilogue.h"
#include "cpu/microkernels/f32/images.h"

// The one matrix product under lowered convolutions, Winograd's points and MatMul. It keeps a tile of a few
// rows by a few vectors in registers, and walks a packed panel of the right factor once for each tile.

namespace graphopt::cpu::gemm {

/// What the chosen instruction set's kernel is built around.
struct Registers {
  size_t lanes;
  size_t sums;           ///< The vectors of a tile.
  size_t panel_vectors;  ///< The widest panel, which is also the fastest.

  constexpr size_t tile_rows(size_t vectors) const { return std::min<size_t>(8, sums / vectors); }
};
Registers registers();

inline constexpr size_t kChunk = 8;

/// The left factor is never gathered: its element (i, k) is data[rows[i] + columns[k]]. That covers any
/// leading dimension, channels in blocks, and the patches of a convolution.
struct Left {
  const float* data;
  std::span<const uint32_t> rows;
  std::span<const uint32_t> columns;

  /// Whether each entry of `columns` stands for kChunk neighbours, which is faster.
  bool is_chunked;
};

/// For each column of the left factor, `vectors` aligned vectors. What follows it in memory is prefetched.
struct Right {
  const float* data;
  size_t vectors;
};

/// What the sums begin with: a bias, which has no step, or the sums over earlier columns. Null for zeros.
struct Start {
  const float* data = nullptr;
  size_t row_step = 0;
};

struct Result {
  Sink sink;
  size_t row_step;
  size_t vector_step;
  Lanes last;  ///< Of the panel's last vector.
};

/// Several products of one shape, each with some panels side by side. All those follow each other in memory.
struct Series {
  size_t count = 1;
  size_t left_step = 0;
  size_t result_step = 0;
  size_t panels = 1;
};

struct Product {
  Left left;
  Right right;
  Start start;
  Result result;
  Series series;
};

void multiply(const Product& product);

/// Some columns of a row-major matrix.
struct Strip {
  const float* data;
  size_t row_step;
  size_t rows;
  size_t columns;
};

/// Makes a panel of them, with zeros up to a whole vector.
void pack(const Strip& strip, float* panel);

/// Copies a panel, each column times its own factor.
void scale(const Right& right, std::span<const float> factors, float* scaled);

}  // namespace graphopt::cpu::gemm
