#pragma once

#include <cstdint>
#include <optional>

#include "gpu/codegen/generator.h"

// An Attention node as matrices in memory, for the generated kernels and the libraries alike.

namespace graphopt::gpu {

/// Nested loops, the outermost first, whose counters times their strides run through a list of offsets.
struct LoopNest {
  Extents sizes;
  Extents strides;

  /// The fewest loops that give `offsets`, less the first of them. Nothing if no loops do.
  static std::optional<LoopNest> through(Shape offsets);
};

/// One matrix for each head.
struct HeadMatrices {
  TensorView matrix;  ///< Rows and columns, from the origin 0. An axis of one element has the stride 0.
  Shape origins;

  /// Where sizes are free: the origins as loops, which start at `first`.
  std::optional<LoopNest> loops;
  Extent first;

  Extent rows() const { return matrix.shape[0]; }
  int64_t columns() const { return matrix.shape[1].value(); }
};

struct AttentionProblem {
  HeadMatrices queries;  ///< [queries, depth]
  HeadMatrices keys;     ///< [keys, depth]
  HeadMatrices values;   ///< [keys, width]
  HeadMatrices result;   ///< [queries, width]

  // [queries, keys], as in ops::Attention.
  std::optional<HeadMatrices> mask;
  std::optional<HeadMatrices> visible;

  float scale;
  bool zero_masked_rows;

  /// A tensor whose strides cut through its matrices is replaced by a dense one in scratch memory. These hold
  /// that memory and the copies to it, and the copy of the result from it.
  LaunchSequence prologue;
  std::optional<Launch> epilogue;

  /// For a node that has an ops::Attention::Addressing.
  static AttentionProblem of(const ir::Node& node);

  Extent heads() const { return result.loops ? count_of(result.loops->sizes) : std::ssize(result.origins); }
};

}  // namespace graphopt::gpu
