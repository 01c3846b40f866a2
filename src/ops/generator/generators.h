#pragma once

#include "ops/definition.h"

namespace graphopt::ops {

/// Ones on a diagonal of a matrix that is shaped like the input.
struct EyeLike : Definition<EyeLike> {
  static constexpr std::string_view kName = "EyeLike";
  ElementType dtype = ElementType::Undefined;
  int64_t k = 0;

  Fields fields() { return {{"dtype", dtype}, {"k", k}}; }
  static Signature describe() { return {.inputs = {kData}}; }
  ElementType result_type(size_t /*output*/, ElementType data) const override {
    return dtype != ElementType::Undefined ? dtype : data;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
