#pragma once

#include <span>
#include <vector>

#include "runtime/executor/plan_cache.h"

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
};

/// Runs a subgraph of compiler::Partition, and compiles a plan whenever its inputs call for a new one. It
/// borrows the graph and the context. Thread-safe.
class SubgraphExecutor {
 public:
  SubgraphExecutor(const ir::Graph& graph, std::vector<bool> decides_shape, const CompileContext& context);

  PlanPtr plan_for(const compiler::StaticInputs& inputs) const;
  PlanPtr plan_for_tensors(std::span<const Tensor* const> inputs) const;

  void run(const compiler::CompiledPlan& compiled, std::span<const Tensor* const> inputs,
           std::span<Tensor> outputs, const RunContext& context) const;

  const ir::Graph& graph() const { return graph_; }
  bool decides_shape(size_t input) const { return decides_shape_[input]; }
  size_t cached_plans() const { return plans_.size(); }

 private:
  const ir::Graph& graph_;
  std::vector<bool> decides_shape_;
  const CompileContext& context_;
  mutable PlanCache plans_;
};

}  // namespace graphopt::runtime
