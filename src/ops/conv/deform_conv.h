#pragma once

#include "ops/conv/conv.h"

namespace graphopt::ops {

/// A convolution whose taps are each moved, and scaled by a mask.
struct DeformConv : Definition<DeformConv> {
  static constexpr std::string_view kName = "DeformConv";
  enum Input : uint8_t { X, Weights, Offsets, Bias, Mask };

  Conv conv;
  int64_t offset_group = 1;

  Fields fields();
  static Signature describe() {
    return {.inputs = {kReals, kReals, kReals, kReals.optional(), kReals.optional()}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
