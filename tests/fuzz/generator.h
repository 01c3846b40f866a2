#pragma once

#include <graphopt/options.h>
#include <graphopt/session.h>

#include <optional>
#include <string>

#include "ir/graph.h"

namespace graphopt::fuzz {

/// What takes the place of one element of an input, in a further run. The seed says of which.
struct WildElement {
  std::string input;
  double value;
  uint32_t seed;
};

/// A valid graph, its inputs, and a way to compile it.
struct Case {
  ir::Graph graph;
  NamedTensors inputs;
  SessionOptions options;
  double tolerance;
  std::optional<WildElement> wild;
};

/// With one compiler, the seed decides all but the backend.
Case generate(uint64_t seed, const std::string& backend);

}  // namespace graphopt::fuzz
