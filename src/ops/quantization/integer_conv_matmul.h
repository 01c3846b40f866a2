#pragma once

#include "ops/conv/conv.h"
#include "ops/quantization/quantization.h"

// ONNX's convolutions and matmuls of quantized tensors. Their sums are exact.

namespace graphopt::ops {

/// Inputs: the image, the weights, and the zero point of each. The weights may have one for each filter.
struct ConvInteger : Definition<ConvInteger> {
  static constexpr std::string_view kName = "ConvInteger";
  Conv conv;

  Fields fields() { return conv.fields(); }
  static Signature describe() {
    return {.inputs = {kSmallIntegers, kSmallIntegers, kSmallIntegers.optional(), kSmallIntegers.optional()},
            .traits = {.gemm_like = true,
                       .quantized = true,
                       .layout_sensitive = true,
                       .exactness = ExactnessRule::IntegerProduct}};
  }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int32;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Inputs: the image and the weights, each with scale and zero point; those two for the result; a bias.
struct QLinearConv : Definition<QLinearConv> {
  static constexpr std::string_view kName = "QLinearConv";
  Conv conv;

  Fields fields() { return conv.fields(); }
  static Signature describe() {
    return {.inputs = {kSmallIntegers, kParameter, kSmallIntegers, kSmallIntegers, kParameter, kSmallIntegers,
                       kParameter, kIntegers, kIndices.optional()},
            .traits = {.quantized = true}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

// A's scale and zero point may vary by row, and B's by column.

struct MatMulInteger : Definition<MatMulInteger> {
  static constexpr std::string_view kName = "MatMulInteger";
  static Signature describe() {
    return {.inputs = {kSmallIntegers, kSmallIntegers, kSmallIntegers.optional(), kSmallIntegers.optional()},
            .traits = {.gemm_like = true, .quantized = true, .exactness = ExactnessRule::IntegerProduct}};
  }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int32;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

struct QLinearMatMul : Definition<QLinearMatMul> {
  static constexpr std::string_view kName = "QLinearMatMul";
  static Signature describe() {
    return {
        .inputs = {kQuantized, kParameter, kQuantized, kQuantized, kParameter, kQuantized, kParameter, kData},
        .traits = {.quantized = true}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
