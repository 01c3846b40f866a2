#pragma once

#include <cmath>

#include "ops/common/composite.h"
#include "ops/conv/conv.h"
#include "ops/elementwise/elementwise.h"
#include "ops/pooling/pooling.h"
#include "ops/quantization/quantization.h"

// The int8 ops that the passes make from a quantized model, in QDQ or QOperator form. They dequantize to
// float32.

namespace graphopt::ops {

// These add the standard ONNX nodes.
ir::Value* add_quantize_linear(ir::Builder& build, ir::Value* real, const QuantParams& params);
ir::Value* add_dequantize_linear(ir::Builder& build, ir::Value* quantized, const QuantParams& params);

/// QuantizeLinear with one constant scale and zero point, and so elementwise.
struct Quantize : CompositeOp<Quantize> {
  static constexpr std::string_view kName = "Quantize";
  QuantParams to;

  explicit Quantize(QuantParams params = {}) : to(params) {}
  Fields fields() { return {{"scale", to.scale}, {"zero_point", to.zero_point}, {"type", to.type}}; }
  static Signature describe() { return {.inputs = {kParameter}, .traits = {.elementwise = true}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return to.type; }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

template <class Self>
struct FloatResultOp : CompositeOp<Self> {
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Float32;
  }
};

/// Dequantizes its second input and adds it to its first.
struct DequantizedAdd : FloatResultOp<DequantizedAdd> {
  static constexpr std::string_view kName = "DequantizedAdd";
  QuantParams from;

  explicit DequantizedAdd(QuantParams params = {}) : from(params) {}
  Fields fields() { return {{"scale", from.scale}, {"zero_point", from.zero_point}, {"type", from.type}}; }
  static Signature describe() {
    return {.inputs = {kParameter, kSmallIntegers}, .traits = {.elementwise = true}};
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Any function from 8 bits to 8 bits, as a LUT. The input's bits, read as unsigned, are the index.
struct TableLookup : CompositeOp<TableLookup> {
  static constexpr std::string_view kName = "TableLookup";
  static constexpr int64_t kEntries = 256;
  Tensor table;

  explicit TableLookup(Tensor entries = {}) : table(std::move(entries)) {}
  Fields fields() { return {{"table", table}}; }
  static Signature describe() { return {.inputs = {kSmallIntegers}, .traits = {.elementwise = true}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return table ? table.type() : ElementType::Undefined;
  }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Dequantizes two tensors, combines them, clips the result and quantizes it.
struct QuantizedArithmetic : CompositeOp<QuantizedArithmetic> {
  static constexpr std::string_view kName = "QuantizedArithmetic";
  enum class Kind : uint8_t { Add, Sub, Mul };
  static constexpr std::array<std::string_view, 3> kKinds{"Add", "Sub", "Mul"};
  Kind kind = Kind::Add;
  QuantParams a;
  QuantParams b;
  QuantParams to;
  float low = -INFINITY;
  float high = INFINITY;

  Fields fields();
  static Signature describe() {
    return {.inputs = {kSmallIntegers, kSmallIntegers}, .traits = {.elementwise = true}};
  }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return to.type; }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// With no kernel_shape, over the whole image.
struct QuantizedAveragePool : CompositeOp<QuantizedAveragePool> {
  static constexpr std::string_view kName = "QuantizedAveragePool";
  AveragePool pool;
  QuantParams from;
  QuantParams to;

  Fields fields();
  static Signature describe() { return {.inputs = {kSmallIntegers}, .traits = {.layout_sensitive = true}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return to.type; }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// The inputs of the three ops below. The weights' scale and zero point, and the bias, may vary by
/// filter.
struct QuantizedGemmInputs {
  static constexpr size_t kInput = 0;
  static constexpr size_t kWeights = 1;
  static constexpr size_t kBias = 2;
  static constexpr size_t kWeightScale = 3;
  static constexpr size_t kWeightZeroPoint = 4;
  static constexpr size_t kInputScale = 5;
  static constexpr size_t kInputZeroPoint = 6;

  static Signature signature();
};

struct QuantizedConv : FloatResultOp<QuantizedConv> {
  static constexpr std::string_view kName = "QuantizedConv";
  Conv conv;

  Fields fields() { return conv.fields(); }
  static Signature describe();
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Its weights are one matrix.
struct QuantizedMatMul : FloatResultOp<QuantizedMatMul> {
  static constexpr std::string_view kName = "QuantizedMatMul";
  bool transpose_b = false;

  Fields fields() { return {{"transB", transpose_b}}; }
  static Signature describe() { return QuantizedGemmInputs::signature(); }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// QuantizedMatMul on a float32 input, which it quantizes as DynamicQuantizeLinear does.
struct DynamicQuantizeMatMul : FloatResultOp<DynamicQuantizeMatMul> {
  static constexpr std::string_view kName = "DynamicQuantizeMatMul";
  static Signature describe();
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// The unscaled sums of an int8 convolution, as a GPU's integer kernels give them.
struct ByteConv : FloatResultOp<ByteConv> {
  static constexpr std::string_view kName = "ByteConv";
  Conv conv;

  Fields fields() { return conv.fields(); }
  static Signature describe() {
    return {.inputs = {kSmallIntegers, kSmallIntegers},
            .traits = {.gemm_like = true, .quantized = true, .layout_sensitive = true}};
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
