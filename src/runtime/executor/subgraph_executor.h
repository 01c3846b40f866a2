#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "compile/size_classes.h"
#include "platform/block_cache.h"
#include "runtime/executor/plan_cache.h"
#include "target/binding.h"

namespace graphopt::runtime {

class Trace;

/// What all plans of a model are compiled with.
struct CompileContext {
  const SessionOptions& options;
  const target::Backend& backend;
  compiler::Originals originals = compiler::Originals::Keep;
};

/// What all partitions of a run share.
struct RunContext {
  target::StreamContext& stream;
  const RunOptions& options;
  Trace* trace = nullptr;  ///< Receives the time of each step, if given.
  BlockCache* blocks = nullptr;
  const target::OutputPlacer* placer = nullptr;  ///< For a model that is one subgraph.
};

/// A plan with the sizes that a run would give it.
struct BoundPlan {
  PlanPtr compiled;
  std::shared_ptr<const target::Binding> binding;
};

/// Runs a subgraph of compiler::Partition. It compiles a plan for each class of sizes that it meets, and one
/// for the exact sizes where that is refused. It borrows the graph and the context. Thread-safe.
class SubgraphExecutor {
 public:
  SubgraphExecutor(const ir::Graph& graph, std::vector<bool> decides_shape, const CompileContext& context);

  /// Null if these inputs need an exact plan.
  PlanPtr class_plan_for(const compiler::StaticInputs& inputs) const;
  PlanPtr exact_plan_for(const compiler::StaticInputs& inputs) const;

  /// The plan that a run would take. evict_plans_beyond() spares it from now on.
  BoundPlan bound_plan_for(const compiler::StaticInputs& inputs) const;

  /// Returns false, having done nothing, if the plan of a class cannot serve these inputs.
  bool run(const compiler::CompiledPlan& compiled, std::span<const Tensor* const> inputs,
           std::span<Tensor> outputs, const RunContext& context) const;

  /// Finds the plan too.
  void run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs, const RunContext& context) const;

  /// Evicts the plans that have a tensor too large for such an arena.
  void evict_plans_beyond(size_t arena_bytes) const;

  /// As Executable::release_spares(), for each plan.
  void release_spares() const;

  const ir::Graph& graph() const { return graph_; }
  bool decides_shape(size_t input) const { return decides_shape_[input]; }
  size_t cached_plans() const { return std::max(class_plans_.size(), exact_plans_.size()); }

 private:
  compiler::CompiledPlan compile(std::span<const ir::Fact> inputs) const;
  compiler::CompiledPlan compile_class(const compiler::StaticInputs& inputs) const;

  const ir::Graph& graph_;
  std::vector<bool> decides_shape_;
  const CompileContext& context_;
  std::optional<compiler::SizeClasses> classes_;
  mutable PlanCache class_plans_;  // One that was refused has no executable.
  mutable PlanCache exact_plans_;
};

}  // namespace graphopt::runtime
