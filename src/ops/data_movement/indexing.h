#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ops/definition.h"

// Ops that read or write at places that a tensor gives.

namespace graphopt::ops {

/// How a scatter combines an update with what is in its place.
enum class Merge : uint8_t { Replace, Add, Mul, Max, Min };
inline constexpr std::array<std::string_view, 5> kMerges{"none", "add", "mul", "max", "min"};

struct GatherElements : Definition<GatherElements> {
  static constexpr std::string_view kName = "GatherElements";
  int64_t axis = 0;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kData, kIndices}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

struct GatherNd : Definition<GatherNd> {
  static constexpr std::string_view kName = "GatherND";
  int64_t batch_dims = 0;

  Fields fields() { return {{"batch_dims", batch_dims}}; }
  static Signature describe() { return {.inputs = {kData, kIndices}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

struct ScatterNd : Definition<ScatterNd> {
  static constexpr std::string_view kName = "ScatterND";
  Merge merge = Merge::Replace;

  Fields fields() { return {{"reduction", merge, kMerges}}; }
  static Signature describe() { return {.inputs = {kData, kIndices, kData}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Keeps a triangle of each matrix, from the diagonal `k` on.
struct Trilu : Definition<Trilu> {
  static constexpr std::string_view kName = "Trilu";
  bool upper = true;

  Fields fields() { return {{"upper", upper}}; }
  static Signature describe() { return {.inputs = {kData, kIndices.optional()}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
