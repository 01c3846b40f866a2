#pragma once

#include <graphopt/options.h>
#include <graphopt/report.h>

#include <span>
#include <vector>

#include "compile/shape_key.h"
#include "target/backend.h"

namespace graphopt::compiler {

/// What a plan is compiled for.
struct StaticInputs {
  ShapeKey shapes;

  /// For each input, its tensor if its elements decide a shape, or else an empty handle. Empty if none does.
  std::span<const Tensor> values;
};

/// A graph with static shapes, whose nodes are placed and laid out for one backend.
struct SpecializedGraph {
  ir::Graph graph;
  std::vector<PassReport> passes;
  std::vector<UnfusedNode> unfused;
  TuningReport tuning;
};

/// Copies an optimized graph with these inputs fixed, and runs the passes that need static shapes. The
/// backend tunes first, as its timings decide the layouts.
SpecializedGraph specialize(const ir::Graph& optimized, const StaticInputs& inputs,
                            const SessionOptions& options, const target::Backend& backend);

}  // namespace graphopt::compiler
