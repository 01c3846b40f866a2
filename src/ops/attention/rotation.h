#pragma once

#include "ops/common/composite.h"

namespace graphopt::ops {

/// The arithmetic of a rotary embedding. Inputs: points whose two coordinates lie along `axis`, and the
/// cosines and sines of the angles by which they turn, which have the size 1 there.
struct Rotate : CompositeOp<Rotate> {
  static constexpr std::string_view kName = "Rotate";
  int64_t axis = -1;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() {
    return {.inputs = {kReals, kReals, kReals}, .traits = {.exactness = ExactnessRule::Resampling}};
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
