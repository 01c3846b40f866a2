#pragma once

#include <cmath>

#include "ops/conv/conv.h"
#include "ops/elementwise/elementwise.h"
#include "ops/fused/composites.h"
#include "ops/pooling/pooling.h"
#include "ops/quantization/quantization.h"

// The ops on bytes that the passes make of a quantized model, whichever form it came in. Their real numbers
// are float32.

namespace graphopt::ops {

// ONNX's own nodes for a grid.
ir::Value* add_quantize_linear(ir::Builder& build, ir::Value* reals, const Grid& grid);
ir::Value* add_dequantize_linear(ir::Builder& build, ir::Value* bytes, const Grid& grid);

/// QuantizeLinear with one constant scale and zero point, and so elementwise.
struct Quantize : Compound<Quantize> {
  static constexpr std::string_view kName = "Quantize";
  Grid to;

  explicit Quantize(Grid grid = {}) : to(grid) {}
  Fields fields() { return {{"scale", to.scale}, {"zero_point", to.zero_point}, {"type", to.type}}; }
  static Signature describe() { return {.inputs = {kParameter}, .traits = {.elementwise = true}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return to.type; }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

template <class Self>
struct GivingReals : Compound<Self> {
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Float32;
  }
};

/// Adds what the bytes of its second input stand for to its first.
struct DequantizedAdd : GivingReals<DequantizedAdd> {
  static constexpr std::string_view kName = "DequantizedAdd";
  Grid from;

  explicit DequantizedAdd(Grid grid = {}) : from(grid) {}
  Fields fields() { return {{"scale", from.scale}, {"zero_point", from.zero_point}, {"type", from.type}}; }
  static Signature describe() {
    return {.inputs = {kParameter, kSmallIntegers}, .traits = {.elementwise = true}};
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Any function from bytes to bytes. A byte's bits are its place in the table.
struct TableLookup : Compound<TableLookup> {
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

/// What two tensors of bytes stand for, combined, clipped and quantized again.
struct QuantizedArithmetic : Compound<QuantizedArithmetic> {
  static constexpr std::string_view kName = "QuantizedArithmetic";
  enum class Kind : uint8_t { Add, Sub, Mul };
  static constexpr std::array<std::string_view, 3> kKinds{"Add", "Sub", "Mul"};
  Kind kind = Kind::Add;
  Grid a;
  Grid b;
  Grid to;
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
struct QuantizedAveragePool : Compound<QuantizedAveragePool> {
  static constexpr std::string_view kName = "QuantizedAveragePool";
  AveragePool pool;
  Grid from;
  Grid to;

  Fields fields();
  static Signature describe() { return {.inputs = {kSmallIntegers}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return to.type; }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// The inputs of the three products below. The weights' scale and zero point, and the bias, may vary by
/// filter.
struct ProductInputs {
  static constexpr size_t kImage = 0;
  static constexpr size_t kWeights = 1;
  static constexpr size_t kBias = 2;
  static constexpr size_t kWeightScale = 3;
  static constexpr size_t kWeightZero = 4;
  static constexpr size_t kImageScale = 5;
  static constexpr size_t kImageZero = 6;

  static Signature signature();
};

struct QuantizedConv : GivingReals<QuantizedConv> {
  static constexpr std::string_view kName = "QuantizedConv";
  Conv conv;

  Fields fields() { return conv.fields(); }
  static Signature describe() { return ProductInputs::signature(); }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Its weights are one matrix.
struct QuantizedMatMul : GivingReals<QuantizedMatMul> {
  static constexpr std::string_view kName = "QuantizedMatMul";
  bool transpose_b = false;

  Fields fields() { return {{"transB", transpose_b}}; }
  static Signature describe() { return ProductInputs::signature(); }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// The same of real numbers, which it quantizes as DynamicQuantizeLinear does.
struct DynamicQuantizeMatMul : GivingReals<DynamicQuantizeMatMul> {
  static constexpr std::string_view kName = "DynamicQuantizeMatMul";
  static Signature describe();
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// The bare sums of a convolution of signed bytes, as a GPU's integer engines give them.
struct ByteConv : GivingReals<ByteConv> {
  static constexpr std::string_view kName = "ByteConv";
  Conv conv;

  Fields fields() { return conv.fields(); }
  static Signature describe() { return {.inputs = {kSmallIntegers, kSmallIntegers}}; }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
