#pragma once

#include "ops/data_movement/index_map.h"
#include "ops/definition.h"

// Ops that pick a part of a tensor.

namespace graphopt::ops {

/// Inputs: x, the starts, the ends, the axes and the steps.
struct Slice : Definition<Slice, DataMovementOp> {
  static constexpr std::string_view kName = "Slice";

  struct Selection {
    Dim first;
    Dim count;
  };
  /// What it takes of one axis. The count is an unknown where that cannot be decided.
  static Selection select(const Dim& size, const Dim& start, const Dim& end, int64_t step);

  static Signature describe() {
    return {.inputs = {kData, kSizes, kSizes, kSizes.optional(), kSizes.optional()},
            .traits = {.moves_data = true, .axes_input = 3}};
  }
  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;
};

/// Without sizes, the parts are equal but for a shorter last one.
struct Split : Definition<Split, DataMovementOp> {
  static constexpr std::string_view kName = "Split";
  int64_t axis;
  int64_t num_outputs = 0;

  explicit Split(int64_t along = 0) : axis(along) {}
  Fields fields() { return {{"axis", axis}, {"num_outputs", num_outputs}}; }
  static Signature describe() {
    return {.inputs = {kData, kSizes.optional()},
            .max_outputs = SIZE_MAX,
            .traits = {.moves_data = true, .chainable = true}};
  }
  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;

  /// In one pass, where an index map for each output would take quadratic time.
  void compute(Inputs inputs, Outputs outputs) const override;

 private:
  Dims part_sizes(const Inference& inference, const Dim& size) const;
};

/// The axes of the indices take the place of `axis`. A negative index counts from the end.
struct Gather : Definition<Gather, DataMovementOp> {
  static constexpr std::string_view kName = "Gather";
  int64_t axis = 0;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() { return {.inputs = {kData, kIndices}, .traits = {.moves_data = true}}; }
  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;
};

}  // namespace graphopt::ops
