#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/common/composite.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// x * scale[channel] + shift[channel].
struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;

  /// Whether the shift may be folded into other arithmetic. A layer's input has a magnitude of about 1, so a
  /// larger shift would cancel most of it, and lose its significant digits.
  bool has_small_shift() const {
    constexpr double kLargestShift = 8;
    return std::ranges::all_of(shift, [](double value) { return std::abs(value) <= kLargestShift; });
  }
};

/// Inference only. Inputs: x, then scale, bias, mean and variance for each channel.
struct BatchNormalization : Definition<BatchNormalization> {
  static constexpr std::string_view kName = "BatchNormalization";
  float epsilon = 1e-5F;

  Fields fields() { return {{"epsilon", epsilon}}; }
  static Signature describe() {
    return {.inputs = {kReals, kParameter, kParameter, kParameter, kParameter},
            .traits = {.batch_independent = true}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// What it amounts to. The first input is not read.
  ChannelAffine as_affine(Inputs inputs) const;
};

/// An op that keeps the shape, works on each row along `axis` by itself, and has no other attribute.
struct SoftmaxLike : ir::Op {
  int64_t axis = -1;
};

struct Softmax : Definition<Softmax, SoftmaxLike> {
  static constexpr std::string_view kName = "Softmax";

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() {
    return {.inputs = {kReals},
            .traits = {.chainable = true, .unit_range = true, .exactness = ExactnessRule::Nonlinearity}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

struct LogSoftmax : Definition<LogSoftmax, SoftmaxLike> {
  static constexpr std::string_view kName = "LogSoftmax";

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kReals}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Normalizes over the axes from `axis` on. Inputs: x, then a scale and an optional bias that broadcast to
/// it. The optional further results are the mean and the inverse standard deviation.
struct LayerNormalization : Definition<LayerNormalization> {
  static constexpr std::string_view kName = "LayerNormalization";
  int64_t axis = -1;
  float epsilon = 1e-5F;
  ElementType stash_type = ElementType::Float32;

  Fields fields() { return {{"axis", axis}, {"epsilon", epsilon}, {"stash_type", stash_type}}; }
  static Signature describe() {
    return {.inputs = {kReals.decisive(), kReals, kReals.optional()},
            .max_outputs = 3,
            .traits = {.chainable = true}};
  }
  ElementType result_type(size_t output, ElementType data) const override {
    return output == 0 ? data : stash_type;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Local response normalization. An even window has its longer side behind the channel.
struct Lrn : Definition<Lrn> {
  static constexpr std::string_view kName = "LRN";
  int64_t size = 0;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;

  Fields fields() { return {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", bias}}; }
  static Signature describe() {
    return {.inputs = {kReals}, .traits = {.layout_sensitive = true, .batch_independent = true}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Divides by the root of the mean square over the axes from `axis` on. Inputs: x and a scale.
struct RmsNormalization : CompositeOp<RmsNormalization> {
  static constexpr std::string_view kName = "RMSNormalization";
  int64_t axis = -1;
  float epsilon = 1e-5F;

  Fields fields() { return {{"axis", axis}, {"epsilon", epsilon}}; }
  static Signature describe() {
    return {.inputs = {kReals.decisive(), kReals}, .traits = {.chainable = true}};
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// LayerNormalization, over the last axis, of a sum of look-ups. Inputs: the scale and the optional bias,
/// then a table and its indices for each term. A table without indices is a term itself.
struct EmbedLayerNormalization : CompositeOp<EmbedLayerNormalization> {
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

}  // namespace graphopt::ops
