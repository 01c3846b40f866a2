#pragma once

#include <graphopt/options.h>
#include <graphopt/report.h>

#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

#include "ir/graph.h"
#include "runtime/plan_cache.h"
#include "target/backend.h"

namespace graphopt::runtime {

struct OptimizedGraph {
  ir::Graph graph;
  std::vector<PassReport> passes;
};

/// A model after the passes that do not depend on the input shapes.
///
/// The passes take input dimensions of one name to be equal, which real files do not always mean. That
/// assumption is kept as a guard, and shapes that fail it get a graph that was optimized without it.
class OptimizedModel {
 public:
  OptimizedModel(ir::Graph imported, const SessionOptions& options, const target::Backend& backend);

  const OptimizedGraph& usual() const { return usual_; }
  const OptimizedGraph& for_shapes(ShapeKey shapes) const;

 private:
  struct Axis {
    size_t input;
    size_t axis;
  };

  struct Guard {
    Axis first;
    Axis again;
  };

  static std::vector<Guard> find_guards(const ir::Graph& graph);
  OptimizedGraph optimize(ir::Graph graph) const;

  const SessionOptions& options_;
  const target::Backend& backend_;
  OptimizedGraph usual_;
  std::vector<Guard> guards_;

  // Only a model with guards keeps its imported graph.
  mutable std::mutex mutex_;
  mutable std::optional<ir::Graph> imported_;
  mutable std::optional<OptimizedGraph> unguarded_;
};

}  // namespace graphopt::runtime
