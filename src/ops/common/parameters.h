#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace graphopt::ops {

/// The node's inputs, with an empty handle for the first, if all the others are known before the run.
inline std::optional<std::vector<Tensor>> known_parameters(const ir::Node& node) {
  std::vector<Tensor> parameters(1);
  for (const ir::Value* input : node.inputs().subspan(1)) {
    if (input != nullptr && !input->fact().is_known()) return std::nullopt;
    parameters.push_back(input != nullptr ? input->fact().known_tensor() : Tensor());
  }
  return parameters;
}

}  // namespace graphopt::ops
