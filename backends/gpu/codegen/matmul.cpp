#include "ops/matmul/matmul.h"

#include <algorithm>
#include <utility>

#include "gpu/codegen/block_weights.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/gemm.h"
#include "ir/fused.h"

// MatMul, TransposedMatMul, MatMulNBits and Gemm. Their space has the output's axes and then the depth.

namespace graphopt::gpu::codegen {
namespace {

enum class Side : uint8_t { A, B };

/// A or B as a view of the space. Unless the other one is a vector, the result has an axis for its side.
TensorView in_space(TensorView matrix, Side side, size_t depth, bool other_is_vector, const Extents& result) {
  const Extent size = matrix.shape[depth];
  const Extent stride = matrix.strides[depth];
  const bool is_vector = matrix.shape.size() == 1;
  matrix.shape.erase(matrix.shape.begin() + depth);
  matrix.strides.erase(matrix.strides.begin() + depth);
  if (!other_is_vector && !is_vector) {
    const size_t axis = matrix.shape.size() - (side == Side::A ? 0 : 1);
    matrix.shape.insert(matrix.shape.begin() + axis, 1);
    matrix.strides.insert(matrix.strides.begin() + axis, 0);
  }
  matrix = broadcast_to(std::move(matrix), result);
  add_axis(matrix, size, stride);
  return matrix;
}

std::pair<bool, bool> transposes_of(const ir::Op& op) {
  if (const auto* gemm = op.as<ops::Gemm>()) return {gemm->transpose_a, gemm->transpose_b};
  if (const auto* matmul = op.as<ops::TransposedMatMul>()) return {matmul->transpose_a, matmul->transpose_b};
  return {false, op.is<ops::MatMulNBits>()};
}

std::vector<Candidate> matmul_candidates(const ir::Node& node) {
  const auto [transpose_a, transpose_b] = transposes_of(ir::main_op(node.op()));
  Epilogue epilogue = Epilogue::after_sums(node);
  const Extents result = epilogue.output().shape;
  const size_t a_rank = node.input(0)->type().rank();
  const size_t b_rank = node.input(1)->type().rank();
  const size_t a_depth = transpose_a ? a_rank - 2 : a_rank - 1;
  const size_t b_depth = b_rank == 1 || transpose_b ? b_rank - 1 : b_rank - 2;
  const TensorView a = in_space(input_view(node, 0), Side::A, a_depth, b_rank == 1, result);
  std::optional<BlockWeights> blocks;
  if (const auto* narrow = ir::main_op(node.op()).as<ops::MatMulNBits>())
    blocks.emplace(node, narrow->format);
  Source b = in_space(blocks ? blocks->layout() : input_view(node, 1), Side::B, b_depth, a_rank == 1, result);
  if (blocks) {
    b.decode = [weights = *blocks, depth = result.size()](Writer& writer, const Position& at) {
      return weights.load(writer, at.coordinate(depth - 1), at.coordinate(depth), at.inside());
    };
  }

  // A batch axis that only A has adds rows, and one that only B has adds columns, so a shared matrix makes
  // one GEMM.
  Axes batch;
  Axes rows;
  Axes columns;
  for (size_t axis = 0; axis < result.size(); ++axis)
    (b.view.strides[axis] == 0 ? rows : a.strides[axis] == 0 ? columns : batch).push_back(axis);
  const Extents& space = a.shape;
  return gemm_candidates({"matmul", a, b, std::move(epilogue), Walk(space, batch), Walk(space, rows),
                          Walk(space, columns), Walk(space, {result.size()})});
}

}  // namespace

const Family kMatMul{is_one_of<ops::MatMul, ops::Gemm, ops::TransposedMatMul, ops::MatMulNBits>, gemm_refusal,
                     matmul_candidates, true};

}  // namespace graphopt::gpu::codegen
