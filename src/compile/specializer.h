#pragma once

#include <graphopt/options.h>
#include <graphopt/report.h>

#include <span>
#include <vector>

#include "target/backend.h"

namespace graphopt::compiler {

/// A graph for one class of sizes, whose nodes are placed and laid out for one backend.
struct SpecializedGraph {
  ir::Graph graph;
  std::vector<PassReport> passes;
  std::vector<UnfusedNode> unfused;
  TuningReport tuning;
};

/// Copies an optimized graph with what a class of sizes knows of its inputs, and runs the passes that need
/// that. The backend tunes first, as its timings decide the layouts.
SpecializedGraph specialize(const ir::Graph& optimized, std::span<const ir::Fact> inputs,
                            const SessionOptions& options, const target::Backend& backend);

}  // namespace graphopt::compiler
