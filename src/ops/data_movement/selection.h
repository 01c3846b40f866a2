#pragma once

#include <optional>
#include <vector>

#include "ops/definition.h"

// Ops that keep some elements, as the data decides.

namespace graphopt::ops {

struct Compress : Definition<Compress, ir::SelfSizingOp> {
  static constexpr std::string_view kName = "Compress";
  std::optional<int64_t> axis;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kData, kCondition}}; }
  void infer(Inference& inference) const override;
  std::vector<Tensor> produce(Inputs inputs, size_t output_count) const override;
};

/// The results: the distinct slices, where each first stands, which one each slice is, and how many there
/// are.
struct Unique : Definition<Unique, ir::SelfSizingOp> {
  static constexpr std::string_view kName = "Unique";
  std::optional<int64_t> axis;
  bool sorted = true;

  Fields fields() { return {{"axis", axis}, {"sorted", sorted}}; }
  static Signature describe() { return {.inputs = {kData}, .max_outputs = 4}; }
  ElementType result_type(size_t output, ElementType data) const override {
    return output == 0 ? data : ElementType::Int64;
  }
  void infer(Inference& inference) const override;
  std::vector<Tensor> produce(Inputs inputs, size_t output_count) const override;
};

}  // namespace graphopt::ops
