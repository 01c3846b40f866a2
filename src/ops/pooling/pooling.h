#pragma once

#include "ops/common/window.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// The optional second result holds each maximum's index in the flattened input.
struct MaxPool : Definition<MaxPool> {
  static constexpr std::string_view kName = "MaxPool";
  Window window;
  bool column_major_indices = false;

  Fields fields();
  static Signature describe() { return {.inputs = {kNumbers}, .max_outputs = 2}; }
  ElementType result_type(size_t output, ElementType data) const override {
    return output == 0 ? data : ElementType::Int64;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

struct AveragePool : Definition<AveragePool> {
  static constexpr std::string_view kName = "AveragePool";
  Window window;
  /// Whether padding counts towards the divisor. What ceil_mode adds behind it never does.
  bool count_include_pad = false;

  Fields fields();
  static Signature describe() { return {.inputs = {kReals}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
