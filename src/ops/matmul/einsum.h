#pragma once

#include <string>
#include <vector>

#include "ops/definition.h"

namespace graphopt::ops {

struct Einsum : Definition<Einsum> {
  static constexpr std::string_view kName = "Einsum";
  std::string equation;

  /// One character for each axis. Those under an ellipsis get characters that are no letters.
  struct Labels {
    std::vector<std::string> inputs;
    std::string result;
  };

  Fields fields() { return {{"equation", equation}}; }
  static Signature describe() {
    return {.inputs = {kNumbers}, .variadic = true, .traits = {.exactness = ExactnessRule::Product}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// Refuses an equation that does not fit inputs of these ranks.
  Labels labels(const std::vector<size_t>& ranks) const;
};

}  // namespace graphopt::ops
