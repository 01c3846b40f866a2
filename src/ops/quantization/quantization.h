#pragma once

#include <vector>

#include "ops/definition.h"

// ONNX's conversions between real numbers and quantized ones.

namespace graphopt::ops {

inline constexpr ir::Operand kQuantized{};
inline constexpr ir::Operand kSmallIntegers{.types = ir::TypeClass::Integer};

inline bool is_8bit(ElementType type) { return type == ElementType::UInt8 || type == ElementType::Int8; }

/// Whether a scale or a zero point is per tensor, per axis or per block.
struct Granularity {
  int64_t axis = 1;
  int64_t block_size = 0;

  void check(const Inference& inference, size_t tensor, size_t parameter) const;

  /// One number for each element of the tensor; zeros for an absent parameter.
  std::vector<double> per_element(const Tensor& parameter, const Shape& shape) const;

  /// The tensor less its zero point, in float64.
  Tensor minus_zero_point(const Tensor& tensor, const Tensor& zero_point) const;
};

/// Rounds to even, adds the zero points and saturates.
void write_quantized(Tensor& result, std::vector<double> steps, const std::vector<double>& zeros,
                     bool saturate = true);

void check_same_type(const Inference& inference, size_t tensor, size_t zero_point);

struct QuantizeLinear : Definition<QuantizeLinear> {
  static constexpr std::string_view kName = "QuantizeLinear";
  Granularity granularity;
  bool saturate = true;
  ElementType output_dtype = ElementType::Undefined;
  ElementType precision = ElementType::Undefined;

  Fields fields();
  static Signature describe() {
    return {.inputs = {{.types = ir::TypeClass::Numeric}, {}, kData.optional()},
            .traits = {.quantized = true}};
  }
  ElementType result_type(size_t output, ElementType zero_point) const override;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

struct DequantizeLinear : Definition<DequantizeLinear> {
  static constexpr std::string_view kName = "DequantizeLinear";
  Granularity granularity;
  ElementType output_dtype = ElementType::Undefined;

  explicit DequantizeLinear(int64_t axis = 1) : granularity{axis} {}
  Fields fields();
  static Signature describe() {
    return {.inputs = {kQuantized, kData, kQuantized.optional()}, .traits = {.quantized = true}};
  }
  ElementType result_type(size_t output, ElementType scale) const override;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Per-tensor 8-bit quantization parameters: real = (quantized - zero_point) * scale.
struct QuantParams {
  float scale = 1;
  int64_t zero_point = 0;
  ElementType type = ElementType::UInt8;

  /// The uint8 parameters that cover this range and zero, as DynamicQuantizeLinear defines them.
  static QuantParams spanning(float least, float greatest);

  int64_t lowest() const { return type == ElementType::Int8 ? -128 : 0; }
  int64_t highest() const { return lowest() + 255; }

  /// The same real numbers in the other 8-bit type.
  QuantParams as(ElementType other) const;

  friend bool operator==(const QuantParams&, const QuantParams&) = default;
};

/// Gives uint8 that spans the input's range, with its scale and zero point.
struct DynamicQuantizeLinear : Definition<DynamicQuantizeLinear> {
  static constexpr std::string_view kName = "DynamicQuantizeLinear";
  static Signature describe() {
    return {.inputs = {kReals}, .max_outputs = 3, .traits = {.quantized = true, .tolerates_rounding = true}};
  }
  ElementType result_type(size_t output, ElementType /*data*/) const override {
    return output == 1 ? ElementType::Float32 : ElementType::UInt8;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
