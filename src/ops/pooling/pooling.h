#pragma once

#include "ops/common/window.h"
#include "ops/definition.h"
#include "ops/reduction/reductions.h"

namespace graphopt::ops {

/// Converts an offset within one channel of the input.
int64_t to_column_major(int64_t offset, const WindowGeometry& geometry);

/// The optional second result holds each maximum's index in the flattened input.
struct MaxPool : Definition<MaxPool> {
  static constexpr std::string_view kName = "MaxPool";
  Window window;
  bool column_major_indices = false;

  Fields fields();
  static Signature describe() {
    return {.inputs = {kNumbers},
            .max_outputs = 2,
            .traits = {.layout_sensitive = true,
                       .batch_independent = true,
                       .precision_neutral = true,
                       .exactness = ExactnessRule::Resampling}};
  }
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
  static Signature describe() {
    return {.inputs = {kReals},
            .traits = {
                .layout_sensitive = true, .batch_independent = true, .exactness = ExactnessRule::Resampling}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// The p-norm of each window.
struct LpPool : Definition<LpPool> {
  static constexpr std::string_view kName = "LpPool";
  Window window;
  int64_t p = 2;

  Fields fields();
  static Signature describe() { return {.inputs = {kReals}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

template <class Self, Reduction::Kind kKind>
struct GlobalPool : Definition<Self, Reduction> {
  static Signature describe() { return {.inputs = {kReals}, .traits = Self::kTraits}; }
  Reduction::Kind kind() const override { return kKind; }

  std::vector<bool> reduced_axes(size_t rank, const Tensor& /*axes*/) const override {
    if (rank < 2) fail(ErrorCode::InvalidModel, "its input needs a batch and channels");
    std::vector reduced(rank, true);
    reduced[0] = reduced[1] = false;
    return reduced;
  }
};

struct GlobalAveragePool : GlobalPool<GlobalAveragePool, Reduction::Kind::Mean> {
  static constexpr std::string_view kName = "GlobalAveragePool";
  static constexpr Traits kTraits{.batch_independent = true, .exactness = ExactnessRule::Resampling};
};

struct GlobalMaxPool : GlobalPool<GlobalMaxPool, Reduction::Kind::Max> {
  static constexpr std::string_view kName = "GlobalMaxPool";
  static constexpr Traits kTraits{.exactness = ExactnessRule::Resampling};
};

}  // namespace graphopt::ops
