#pragma once

#include <cstddef>

#include "cpu/ops/common/loop_nest.h"
#include "ops/matmul/matmul.h"

namespace graphopt::cpu {

/// A MatMul of any ranks as a batch of GEMMs. A vector is one row of A, or one column of B.
struct MatMulShape {
  /// With `may_stack`, a batch of matrices times one matrix is one taller GEMM. The types are static.
  MatMulShape(const ir::Type& a, const ir::Type& b, const ops::Gemm& flags = {}, bool may_stack = true);

  /// Where the operands of one GEMM begin, in elements.
  size_t offset_in_a(size_t matrix) const { return matrices.offset(0, matrix) * rows * depth; }
  size_t offset_in_b(size_t matrix) const { return matrices.offset(1, matrix) * depth * columns; }

  PerAxis batch;
  LoopNest matrices;
  size_t count;
  size_t rows;
  size_t depth;
  size_t columns;
};

}  // namespace graphopt::cpu
