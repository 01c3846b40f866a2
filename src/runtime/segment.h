#pragma once

#include <functional>
#include <vector>

#include "platform/memory.h"
#include "runtime/plan_cache.h"

namespace graphopt::runtime {

class Trace;

/// What all segments of a session are compiled with.
struct Compiler {
  const SessionOptions& options;
  const target::Backend& backend;
  std::function<Plan(ir::Graph)> lower;
};

/// What all segments of a run share.
struct RunContext {
  Arena& arena;
  const RunOptions& options;
  gpu::Lane* lane = nullptr;
  Trace* trace = nullptr;  ///< Receives the time of each step, if given.
};

/// A graph in which every shape follows from those of the inputs and from the elements of the bound ones,
/// with its plans. Thread-safe.
class Segment {
 public:
  Segment(const ir::Graph& graph, std::vector<bool> is_bound, const Compiler& compiler);

  /// `bound` has the tensor of each bound input, in their order.
  SpecializationPtr specialization(compiler::ShapeKey shapes, std::span<const Tensor> bound = {}) const;
  SpecializationPtr specialization(std::span<const Tensor* const> inputs) const;

  void run(const Specialization& compiled, std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
           const RunContext& context) const;

  const std::vector<bool>& is_bound() const { return is_bound_; }
  size_t cached_plans() const { return plans_.size(); }

 private:
  SpecializationPtr compile(compiler::ShapeKey shapes, std::span<const Tensor> bound) const;

  const ir::Graph& graph_;
  std::vector<bool> is_bound_;
  const Compiler& compiler_;
  mutable PlanCache plans_;
};

}  // namespace graphopt::runtime
