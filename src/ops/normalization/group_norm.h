#pragma once

#include <cstdint>

#include "ops/common/composite.h"

namespace graphopt::ops {

/// Normalizes each group of an image's channels. Inputs: x, then a scale and an optional bias, each with one
/// element, or with one for each group.
struct GroupNorm : CompositeOp<GroupNorm> {
  static constexpr std::string_view kName = "GroupNorm";
  int64_t groups = 1;
  float epsilon = 1e-5F;

  Fields fields() { return {{"groups", groups}, {"epsilon", epsilon}}; }
  static Signature describe() { return {.inputs = {kReals, kReals, kReals.optional()}}; }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
