#pragma once

#include "ops/common/window.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// Inputs: x [N, C, spatial...], weights [M, C / group, kernel...] and an optional bias [M].
struct Conv : Definition<Conv> {
  static constexpr std::string_view kName = "Conv";
  Window window;
  int64_t group = 1;

  Fields fields();
  static Signature describe() {
    return {.inputs = {kReals, kReals, kReals.optional()},
            .traits = {.gemm_like = true,
                       .layout_sensitive = true,
                       .batch_independent = true,
                       .chainable = true,
                       .exactness = ExactnessRule::Product}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  WindowGeometry geometry(const Shape& input, const Shape& weights) const {
    return window.geometry(input, {weights.begin() + 2, weights.end()});
  }
};

}  // namespace graphopt::ops
