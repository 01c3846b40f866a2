#pragma once

#include <optional>

#include "ops/rearrangement.h"
#include "ops/record.h"

// Ops that reorder, repeat, join or surround elements.

namespace graphopt::ops {

/// The shape that an input spells out, as far as it is known; nothing if even its length is not.
std::optional<Dims> sizes_in(const Inference& inference, size_t input);

struct Expand : Record<Expand, Rearrangement> {
  static constexpr std::string_view kName = "Expand";
  static Signature describe() { return {.inputs = {kData, kSizes}, .traits = {.moves_data = true}}; }
  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;
};

struct Concat : Record<Concat> {
  static constexpr std::string_view kName = "Concat";
  std::optional<int64_t> axis;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() {
    return {.inputs = {kData}, .variadic = true, .traits = {.moves_data = true}};
  }
  size_t resolved_axis(size_t rank) const;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
