#pragma once

#include "ir/composite.h"
#include "ops/definition.h"

// Ops that only the passes make, of several of ONNX's.

namespace graphopt::ops {

template <class Self>
struct Compound : Definition<Self, ir::Composite> {
  static constexpr bool kIsStandard = false;
};

/// MatMul of factors whose last two axes may be swapped.
struct TransposedMatMul : Compound<TransposedMatMul> {
  static constexpr std::string_view kName = "TransposedMatMul";
  bool transpose_a = false;
  bool transpose_b = false;

  Fields fields() { return {{"transA", transpose_a}, {"transB", transpose_b}}; }
  static Signature describe() { return {.inputs = {kNumbers, kNumbers}}; }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Divides by the root of the mean square over the axes from `axis` on. Inputs: x and a scale.
struct RmsNormalization : Compound<RmsNormalization> {
  static constexpr std::string_view kName = "RMSNormalization";
  int64_t axis = -1;
  float epsilon = 1e-5F;

  Fields fields() { return {{"axis", axis}, {"epsilon", epsilon}}; }
  static Signature describe() {
    return {.inputs = {kReals.decisive(), kReals}, .traits = {.begins_stage = true}};
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// LayerNormalization, over the last axis, of a sum of look-ups. Inputs: the scale and the optional bias,
/// then a table and its indices for each term. A table without indices is a term itself.
struct EmbedLayerNormalization : Compound<EmbedLayerNormalization> {
  static constexpr std::string_view kName = "EmbedLayerNormalization";
  static constexpr size_t kFirstTable = 2;
  float epsilon = 1e-5F;

  Fields fields() { return {{"epsilon", epsilon}}; }
  static Signature describe() {
    return {.inputs = {kReals, kReals.optional(), kReals, kIndices, ir::Operand().optional()},
            .variadic = true};
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Whether any element is infinite.
struct AnyInf : Compound<AnyInf> {
  static constexpr std::string_view kName = "AnyInf";
  bool keep_dims = true;

  Fields fields() { return {{"keepdims", keep_dims}}; }
  static Signature describe() { return {.inputs = {kReals}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Bool;
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
