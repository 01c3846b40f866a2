#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/f32/epilogue.h"

// The float32 GEMM microkernel, used by implicit GEMM, Winograd and batched matmul. It keeps a tile of a few
// rows by a few vectors in registers, and walks a packed panel of B once for each tile.

namespace graphopt::cpu::gemm {

/// The register tile of the microkernel for this processor.
struct Registers {
  size_t lanes;
  size_t sums;           ///< The vectors of a tile.
  size_t panel_vectors;  ///< The widest panel, which is also the fastest.

  constexpr size_t tile_rows(size_t vectors) const { return std::min<size_t>(8, sums / vectors); }
};
Registers registers();

inline constexpr size_t kChunk = 8;

/// A is never packed: its element (i, k) is data[rows[i] + columns[k]]. That covers any leading dimension,
/// channels in blocks, and the patches of a convolution.
struct MatrixA {
  const float* data;
  std::span<const uint32_t> rows;
  std::span<const uint32_t> columns;

  /// Whether each entry of `columns` stands for kChunk neighbours, which is faster.
  bool is_chunked;
};

/// A packed panel of B: for each column of A, `vectors` aligned vectors. What follows it in memory is
/// prefetched.
struct PanelB {
  const float* data;
  size_t vectors;
};

/// The accumulators' initial values: a bias, which has no row step, or the partial sums over earlier columns.
/// Null for zeros.
struct Start {
  const float* data = nullptr;
  size_t row_step = 0;
};

struct Result {
  Epilogue epilogue;
  size_t row_step;
  size_t vector_step;
  Lanes last;  ///< Of the panel's last vector.
};

/// Several GEMMs of one shape, each with some panels side by side. All those follow each other in memory.
struct Series {
  size_t count = 1;
  size_t a_step = 0;
  size_t result_step = 0;
  size_t panels = 1;
};

struct Args {
  MatrixA a;
  PanelB b;
  Start start;
  Result result;
  Series series;
};

void multiply(const Args& args);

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
void scale(const PanelB& b, std::span<const float> factors, float* scaled);

}  // namespace graphopt::cpu::gemm
