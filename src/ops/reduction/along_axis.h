#pragma once

#include <cstdint>

#include "ops/definition.h"

// Ops that accumulate along one axis, or rank the elements on it.

namespace graphopt::ops {

/// Running sums or products. Inputs: x and the axis.
struct Cumulation : ir::Op {
  bool exclusive = false;
  bool reverse = false;

  virtual bool multiplies() const = 0;
};

/// The results are sorted whatever `sorted` says. NaN is the greatest, and of equal elements the earlier
/// comes first.
struct TopK : Definition<TopK> {
  static constexpr std::string_view kName = "TopK";
  int64_t axis = -1;
  bool largest = true;
  bool sorted = true;

  Fields fields() { return {{"axis", axis}, {"largest", largest}, {"sorted", sorted}}; }
  static Signature describe() { return {.inputs = {kNumbers, kSizes}, .max_outputs = 2}; }
  ElementType result_type(size_t output, ElementType data) const override {
    return output == 0 ? data : ElementType::Int64;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// 1 for the element that TopK ranks first, and 0 for the others.
struct Hardmax : Definition<Hardmax> {
  static constexpr std::string_view kName = "Hardmax";
  int64_t axis = -1;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kReals.decisive()}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
