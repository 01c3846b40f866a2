#pragma once

#include "ops/common/composite.h"

namespace graphopt::ops {

/// Looks up embeddings in the weights of a GEMM, so that a backend can store those once. Inputs: the indices,
/// and the weights, in which an embedding is a column, or if they are transposed, a row.
struct TiedGather : CompositeOp<TiedGather> {
  static constexpr std::string_view kName = "TiedGather";
  bool transpose_b = false;

  Fields fields() { return {{"transB", transpose_b}}; }
  static Signature describe() { return {.inputs = {kIndices, kReals}}; }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
