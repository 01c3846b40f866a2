#pragma once

#include <array>

#include "ops/definition.h"
#include "tensor/elements.h"

namespace graphopt::ops {

struct Cast : Definition<Cast> {
  static constexpr std::string_view kName = "Cast";
  ElementType to;
  Narrowing narrowing;

  explicit Cast(ElementType type = ElementType::Undefined) : to(type) {}
  Fields fields() {
    static constexpr std::array<std::string_view, 3> kDirections{"up", "down", "nearest"};
    return {{"to", to}, {"saturate", narrowing.saturate}, {"round_mode", narrowing.direction, kDirections}};
  }
  static Signature describe() { return {.inputs = {kData}, .traits = {.elementwise = true}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return to; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
