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

struct ScatterElements : Definition<ScatterElements> {
  static constexpr std::string_view kName = "ScatterElements";
  int64_t axis = 0;
  Merge merge = Merge::Replace;

  Fields fields() { return {{"axis", axis}, {"reduction", merge, kMerges}}; }
  static Signature describe() { return {.inputs = {kData, kIndices, kData}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Writes an update into a cache, at a position along `axis` that each batch entry has for itself.
struct TensorScatter : Definition<TensorScatter> {
  static constexpr std::string_view kName = "TensorScatter";
  enum class Mode : uint8_t { Linear, Circular };
  static constexpr std::array<std::string_view, 2> kModes{"linear", "circular"};
  int64_t axis = -2;
  Mode mode = Mode::Linear;

  Fields fields() { return {{"axis", axis}, {"mode", mode, kModes}}; }
  static Signature describe() { return {.inputs = {kData, kData, kIndices.optional()}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// Where the first of `length` entries goes. Refuses an index at which they do not fit.
  int64_t first_position(int64_t index, int64_t length, int64_t capacity) const;
};

/// Inputs: the indices, the depth, and the values for off and on. An index out of range is off everywhere.
struct OneHot : Definition<OneHot> {
  static constexpr std::string_view kName = "OneHot";
  static constexpr ir::Operand kAnyNumbers{.types = ir::TypeClass::Numeric};
  int64_t axis = -1;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kAnyNumbers, kAnyNumbers.deciding_shape(), kData}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Reverses the first entries along the time axis: as many as input 1 gives for each batch entry.
struct ReverseSequence : Definition<ReverseSequence> {
  static constexpr std::string_view kName = "ReverseSequence";
  int64_t batch_axis = 1;
  int64_t time_axis = 0;

  Fields fields() { return {{"batch_axis", batch_axis}, {"time_axis", time_axis}}; }
  static Signature describe() { return {.inputs = {kData, kIndices}}; }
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
