#pragma once

#include <graphopt/options.h>
#include <graphopt/session.h>

#include <string>

#include "ir/graph.h"

namespace graphopt::fuzz {

/// A valid graph, its inputs, and a way to compile it.
struct Case {
  ir::Graph graph;
  NamedTensors inputs;
  SessionOptions options;
  double tolerance;
};

/// With one compiler, the seed decides all but the backend.
Case generate(uint64_t seed, const std::string& backend);

}  // namespace graphopt::fuzz
