#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "artifact/store.h"
#include "compile/model_interface.h"
#include "compile/optimized_model.h"
#include "runtime/executor/graph_executor.h"
#include "runtime/setup.h"

namespace graphopt::runtime {

/// An optimized model with its executors and their plans, which all runs share. Thread-safe.
class CompiledModel {
 public:
  /// Compiles a model with fixed shapes at once. It borrows `setup`. `store` is where the model and its
  /// prepacked weights are kept, if anywhere.
  CompiledModel(compiler::PreparedModel model, const Setup& setup, std::unique_ptr<artifact::Store> store);

  const compiler::OptimizedModel& optimized() const { return optimized_; }
  const compiler::Interface& interface() const { return interface_; }
  const target::Backend& backend() const { return context_.backend; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  const ModelMetadata& metadata() const { return optimized_.prepared().metadata; }
  const std::vector<TensorInfo>& overridable_inputs() const { return optimized_.prepared().overridable; }
  bool has_fixed_shapes() const { return has_fixed_shapes_; }
  bool fits_one_plan() const { return usual_.whole() != nullptr; }
  size_t cached_plans() const { return usual_.cached_plans(); }

  /// Null if the model is kept nowhere.
  artifact::Store* store() const { return store_.get(); }

  // These may compile. An error then names the shapes, if the caller chose them.
  const GraphExecutor& executor_for(compiler::ShapeKey shapes) const;
  PlanPtr class_plan_for(const SubgraphExecutor& whole, compiler::ShapeKey shapes) const;
  PlanPtr exact_plan_for(const SubgraphExecutor& whole, compiler::ShapeKey shapes) const;
  Preview preview(compiler::ShapeKey shapes) const;

  // As in SubgraphExecutor. The first also frees the prepacked weights that no plan reads any more.
  void evict_plans_beyond(size_t arena_bytes) const;
  void release_spares() const;

 private:
  void for_each_subgraph(absl::FunctionRef<void(const SubgraphExecutor&)> visit) const;
  template <class Body>
  auto naming_shapes(compiler::ShapeKey shapes, const Body& body) const;
  void save(bool has_one_plan);

  std::unique_ptr<artifact::Store> store_;
  compiler::OptimizedModel optimized_;
  std::vector<std::string> warnings_;
  compiler::Interface interface_;
  bool has_fixed_shapes_;
  CompileContext context_;
  GraphExecutor usual_;

  mutable std::mutex mutex_;
  mutable std::optional<GraphExecutor> unguarded_;  // For shapes that fail the model's guards.
};

}  // namespace graphopt::runtime
