#pragma once

#include "ops/common/composite.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// NumPy's matmul: leading axes broadcast, and a vector counts as one row or one column.
struct MatMul : Definition<MatMul> {
  static constexpr std::string_view kName = "MatMul";
  static Signature describe() {
    return {.inputs = {kNumbers, kNumbers},
            .traits = {.gemm_like = true, .exactness = ExactnessRule::Product}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// alpha * A * B + beta * C, on matrices.
struct Gemm : Definition<Gemm> {
  static constexpr std::string_view kName = "Gemm";
  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;

  Fields fields() {
    return {{"alpha", alpha}, {"beta", beta}, {"transA", transpose_a}, {"transB", transpose_b}};
  }
  static Signature describe() {
    return {.inputs = {kNumbers, kNumbers, kNumbers.optional()},
            .traits = {.gemm_like = true, .exactness = ExactnessRule::Product}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// MatMul in which A or B may be transposed in its last two axes.
struct TransposedMatMul : CompositeOp<TransposedMatMul> {
  static constexpr std::string_view kName = "TransposedMatMul";
  bool transpose_a = false;
  bool transpose_b = false;

  Fields fields() { return {{"transA", transpose_a}, {"transB", transpose_b}}; }
  static Signature describe() { return {.inputs = {kNumbers, kNumbers}, .traits = {.gemm_like = true}}; }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
