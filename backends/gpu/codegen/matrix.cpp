#include "ops/matmul/matmul.h"

#include <algorithm>

#include "gpu/codegen/family.h"
#include "gpu/codegen/product.h"
#include "ir/fused.h"

// MatMul and Gemm. Their space has the output's axes and then the depth.

namespace graphopt::gpu::codegen {
namespace {

enum class Side : uint8_t { Left, Right };

/// A factor as a view of the space. Unless the other factor is a vector, the result has an axis for its side.
TensorView in_space(TensorView factor, Side side, size_t depth, bool other_is_vector, const Shape& result) {
  const int64_t size = factor.shape[depth];
  const int64_t stride = factor.strides[depth];
  const bool is_vector = factor.shape.size() == 1;
  factor.shape.erase(factor.shape.begin() + depth);
  factor.strides.erase(factor.strides.begin() + depth);
  if (!other_is_vector && !is_vector) {
    const size_t axis = factor.shape.size() - (side == Side::Left ? 0 : 1);
    factor.shape.insert(factor.shape.begin() + axis, 1);
    factor.strides.insert(factor.strides.begin() + axis, 0);
  }
  factor = broadcast_to(std::move(factor), result);
  add_axis(factor, size, stride);
  return factor;
}

std::vector<Candidate> matrix_candidates(const ir::Node& node) {
  const auto* gemm = ir::main_op(node.op()).as<ops::Gemm>();
  Chain chain = Chain::after_sums(node);
  const Shape result = chain.output().shape;
  const size_t left_rank = node.input(0)->type().rank();
  const size_t right_rank = node.input(1)->type().rank();
  const size_t left_depth = gemm != nullptr && gemm->transpose_a ? 0 : left_rank - 1;
  const size_t right_depth =
      right_rank == 1 || (gemm != nullptr && gemm->transpose_b) ? right_rank - 1 : right_rank - 2;
  const TensorView left = in_space(input_view(node, 0), Side::Left, left_depth, right_rank == 1, result);
  const TensorView right = in_space(input_view(node, 1), Side::Right, right_depth, left_rank == 1, result);

  // An axis on which only one factor depends lengthens that one's side, so a shared matrix makes one product.
  Axes batch;
  Axes rows;
  Axes columns;
  for (size_t axis = 0; axis < result.size(); ++axis)
    (right.strides[axis] == 0 ? rows : left.strides[axis] == 0 ? columns : batch).push_back(axis);
  const Shape& space = left.shape;
  return product_candidates({"matmul", left, right, std::move(chain), Walk(space, batch), Walk(space, rows),
                             Walk(space, columns), Walk(space, {result.size()})});
}

}  // namespace

const Family kMatrixProduct{is_one_of<ops::MatMul, ops::Gemm>, product_refusal, matrix_candidates, true};

}  // namespace graphopt::gpu::codegen
