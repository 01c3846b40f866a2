#pragma once

#include "ops/definition.h"

namespace graphopt::ops {

/// NumPy's matmul: leading axes broadcast, and a vector counts as one row or one column.
struct MatMul : Definition<MatMul> {
  static constexpr std::string_view kName = "MatMul";
  static Signature describe() { return {.inputs = {kNumbers, kNumbers}}; }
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
  static Signature describe() { return {.inputs = {kNumbers, kNumbers, kNumbers.optional()}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
