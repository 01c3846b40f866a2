#pragma once

#include <optional>

#include "ops/data_movement/identity.h"
#include "ops/definition.h"

// Ops that read or change a tensor's shape and leave its elements alone.

namespace graphopt::ops {

inline constexpr ir::Traits kViewTraits{.view = true, .moves_data = true};

struct Reshape : Copying<Reshape> {
  static constexpr std::string_view kName = "Reshape";
  /// Whether a 0 in the target is a size; otherwise it copies the input's dimension at that place.
  bool allow_zero;

  explicit Reshape(bool zero_is_a_size = false) : allow_zero(zero_is_a_size) {}
  Fields fields() { return {{"allowzero", allow_zero}}; }
  static Signature describe() { return {.inputs = {kData, kSizes}, .traits = kViewTraits}; }
  void infer(Inference& inference) const override;
};

struct Flatten : Copying<Flatten> {
  static constexpr std::string_view kName = "Flatten";
  int64_t axis = 1;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kData}, .traits = kViewTraits}; }
  void infer(Inference& inference) const override;
};

struct Squeeze : Copying<Squeeze> {
  static constexpr std::string_view kName = "Squeeze";
  static Signature describe() { return {.inputs = {kData, kSizes.optional()}, .traits = kViewTraits}; }
  void infer(Inference& inference) const override;
};

struct Unsqueeze : Copying<Unsqueeze> {
  static constexpr std::string_view kName = "Unsqueeze";
  static Signature describe() { return {.inputs = {kData, kSizes}, .traits = kViewTraits}; }
  void infer(Inference& inference) const override;
};

struct ShapeOf : Definition<ShapeOf> {
  static constexpr std::string_view kName = "Shape";
  int64_t start = 0;
  int64_t end = INT64_MAX;

  Fields fields() { return {{"start", start}, {"end", end}}; }
  static Signature describe() { return {.inputs = {kData}, .traits = {.reads_shape_only = true}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int64;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
