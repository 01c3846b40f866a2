#pragma once

#include <mutex>
#include <vector>

#include <absl/functional/function_ref.h>
#include "compile/shape_key.h"
#include "ir/graph.h"

namespace graphopt::runtime {

/// Refuses a graph that would compile or allocate during a run, whatever was prepared.
void require_one_plan(const ir::Graph& graph);

/// The input shapes that a strict session takes. Thread-safe.
class PreparedShapes {
 public:
  /// `capacity` is the plan cache's, so that every prepared shape keeps its plan.
  explicit PreparedShapes(size_t capacity) : capacity_(capacity) {}

  /// Takes the shapes if `compile` succeeds.
  void add(compiler::ShapeKey shapes, absl::FunctionRef<void()> compile);

  /// Only while add() compiles, or where nothing is ever added.
  void for_each(absl::FunctionRef<void(compiler::ShapeKey)> visit) const;

  void require(compiler::ShapeKey shapes) const;

 private:
  bool contains(compiler::ShapeKey shapes) const;

  size_t capacity_;
  std::mutex adding_;
  mutable std::mutex mutex_;
  std::vector<std::vector<Shape>> prepared_;
};

}  // namespace graphopt::runtime
