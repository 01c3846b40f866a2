#pragma once

#include <string>

#include "ort.h"

namespace graphopt::ort_provider {

struct Partitioning {
  /// No path leaves one and comes back to it.
  std::vector<Nodes> parts;
  /// Why each of the other nodes is left to ONNX Runtime.
  std::vector<std::string> refusals;
};

/// Finds the largest parts that graphopt can load.
Partitioning partition(const Ort::ConstGraph& graph);

}  // namespace graphopt::ort_provider
