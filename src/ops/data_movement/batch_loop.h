#pragma once

#include "ops/definition.h"

// The two ends of a plan's loop over the batch. What depends on a TakeImages, up to the PutImages, runs once
// for each part of the batch. Only a plan can run them, so they have no reference kernel.

namespace graphopt::ops {

/// The images of the current iteration.
struct TakeImages : Definition<TakeImages> {
  static constexpr std::string_view kName = "TakeImages";
  static constexpr bool kIsStandard = false;
  int64_t count = 1;

  explicit TakeImages(int64_t images = 1) : count(images) {}

  Fields fields() { return {{"count", count}}; }
  static Signature describe() { return {.inputs = {kData}, .traits = {.is_impure = true}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// The first input of all iterations, joined into a batch of as many images as the second input has.
struct PutImages : Definition<PutImages> {
  static constexpr std::string_view kName = "PutImages";
  static constexpr bool kIsStandard = false;

  static Signature describe() { return {.inputs = {kData, ir::Operand()}, .traits = {.is_impure = true}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
