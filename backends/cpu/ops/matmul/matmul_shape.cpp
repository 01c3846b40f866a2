#include "cpu/ops/matmul/matmul_shape.h"

#include "ops/common/axes.h"

namespace graphopt::cpu {
namespace {

/// The extent of a matrix's last axis, or of the one before it.
size_t matrix_extent(const ir::Type& type, bool is_last) {
  return type.dims().rbegin()[is_last ? 0 : 1].value();
}

PerAxis broadcast_batch(const PerAxis& a, const PerAxis& b) {
  PerAxis batch = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back)
    batch[batch.size() - back] = a[a.size() - back] == 1 ? b[b.size() - back] : a[a.size() - back];
  return batch;
}

}  // namespace

MatMulShape::MatMulShape(const ir::Type& a, const ir::Type& b, const ops::Gemm& flags, bool may_stack)
    : batch(broadcast_batch(leading_extents(a, 2), leading_extents(b, 2))),
      matrices(batch, {broadcasting_strides(leading_extents(a, 2), batch.size()),
                       broadcasting_strides(leading_extents(b, 2), batch.size())}),
      count(ops::size_of(batch)),
      rows(a.rank() > 1 ? matrix_extent(a, flags.transpose_a) : 1),
      depth(matrix_extent(a, !flags.transpose_a)),
      columns(b.rank() > 1 ? matrix_extent(b, !flags.transpose_b) : 1) {
  if (may_stack && !flags.transpose_a && ops::size_of(leading_extents(b, 2)) == 1) {
    rows *= count;
    count = 1;
  }
}

}  // namespace graphopt::cpu
