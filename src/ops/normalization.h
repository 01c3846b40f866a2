#pragma once

#include <vector>

#include "ops/record.h"

namespace graphopt::ops {

/// x * scale[channel] + shift[channel].
struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;
};

/// Inference only. Inputs: x, then scale, bias, mean and variance for each channel.
struct BatchNormalization : Record<BatchNormalization> {
  static constexpr std::string_view kName = "BatchNormalization";
  float epsilon = 1e-5F;

  Fields fields() { return {{"epsilon", epsilon}}; }
  static Signature describe() { return {.inputs = {kReals, kParameter, kParameter, kParameter, kParameter}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// What it amounts to. The first input is not read.
  ChannelAffine as_affine(Inputs inputs) const;
};

struct Softmax : Record<Softmax> {
  static constexpr std::string_view kName = "Softmax";
  int64_t axis = -1;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kReals}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Local response normalization. An even window has its longer side behind the channel.
struct Lrn : Record<Lrn> {
  static constexpr std::string_view kName = "LRN";
  int64_t size = 0;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;

  Fields fields() { return {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", bias}}; }
  static Signature describe() { return {.inputs = {kReals}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
