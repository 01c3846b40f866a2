#pragma once

#include <graphopt/metadata.h>
#include <graphopt/options.h>
#include <graphopt/report.h>
#include <graphopt/session.h>

#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

#include "compile/shape_key.h"
#include "ir/graph.h"
#include "target/backend.h"

namespace graphopt::compiler {

struct OptimizedGraph {
  ir::Graph graph;
  std::vector<PassReport> passes;
};

/// The result of all the work that does not depend on the input shapes. A compiled file stores it.
struct PreparedModel {
  Inspection summary;                 ///< What is known of the model as imported.
  OptimizedGraph usual;               ///< Optimized on the assumption that the guards hold.
  std::optional<ir::Graph> imported;  ///< Only a model with guards keeps it.
  ModelMetadata metadata;
  std::vector<TensorInfo> overridable;
};

std::map<std::string, size_t> count_ops(const ir::Graph& graph);

PreparedModel prepare_model(ir::Graph imported, const SessionOptions& options,
                            const target::Backend& backend);

/// Asserts that two input axes with the same symbolic name are equal.
struct Guard {
  struct Axis {
    size_t input;
    size_t axis;
  };

  Axis first;
  Axis again;
};

/// Whether the input dimensions of one name are equal in these shapes.
bool passes_guards(const ir::Graph& graph, ShapeKey shapes);

/// Finds the optimized graph for a set of input shapes.
///
/// The passes take input dimensions of one name to be equal, which real files do not always mean. That
/// assumption is kept as a guard, and shapes that fail it get a graph that was optimized without it.
class OptimizedModel {
 public:
  OptimizedModel(PreparedModel prepared, const SessionOptions& options, const target::Backend& backend);

  const PreparedModel& prepared() const { return prepared_; }
  const OptimizedGraph& usual() const { return prepared_.usual; }
  const OptimizedGraph& for_shapes(ShapeKey shapes) const;

 private:
  const SessionOptions& options_;
  const target::Backend& backend_;
  PreparedModel prepared_;
  std::vector<Guard> guards_;

  mutable std::mutex mutex_;
  mutable std::optional<OptimizedGraph> unguarded_;
};

}  // namespace graphopt::compiler
