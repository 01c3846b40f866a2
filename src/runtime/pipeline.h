#pragma once

#include <list>
#include <memory>
#include <vector>

#include "ir/dynamic_op.h"
#include "runtime/segment.h"

namespace graphopt::runtime {

/// What can be said of a run from its input shapes alone.
struct Forecast {
  std::vector<SpecializationPtr> plans;

  /// Those of the plans, and in their places the nodes that are compiled or run when they are reached.
  std::vector<StepReport> steps;
  std::vector<ArenaBlock> arena;
};

/// Runs any graph, as a series of stages: see stages.h. It borrows the graph. Thread-safe.
class Pipeline {
 public:
  Pipeline(const ir::Graph& graph, const Compiler& compiler);
  ~Pipeline();

  /// Null unless the graph is one segment that binds nothing.
  const Segment* whole() const { return whole_.get(); }

  /// The values are on the host. A result may share memory with an input, a constant or another result,
  /// unless is_fresh() says otherwise.
  ir::AnyValues run(ir::AnyValues inputs, const RunContext& context) const;
  bool is_fresh(size_t output) const { return whole_ || is_fresh_[output]; }

  /// Compiles the plans that do not depend on data. A container has no shape to give.
  Forecast foresee(compiler::ShapeKey shapes) const;

  /// Those of the segment that has the most.
  size_t cached_plans() const;

 private:
  struct Part;
  class Bodies;

  static ir::AnyValues run_segment(const Segment& segment, const ir::AnyValues& inputs, size_t outputs,
                                   const RunContext& context);
  static ir::AnyValues run_node(const Part& part, const ir::AnyValues& inputs, const RunContext& context);

  const ir::Graph& graph_;
  std::unique_ptr<Segment> whole_;

  // Values that pass between parts have numbered slots. The first is for an absent one, and the graph's
  // inputs follow.
  std::list<Part> parts_;
  std::vector<const ir::Value*> slots_{nullptr};
  ir::AnyValues constants_;
  std::vector<size_t> results_;
  std::vector<bool> is_fresh_;
};

}  // namespace graphopt::runtime
