#pragma once

#include <list>
#include <memory>
#include <vector>

#include "ir/run_value.h"
#include "runtime/executor/subgraph_executor.h"

namespace graphopt::runtime {

/// One partition of a run, as far as the input shapes tell.
struct PartitionPreview {
  BoundPlan plan;
  const ir::Graph* deferred = nullptr;     ///< Instead, a subgraph whose plan depends on data.
  const ir::Node* node = nullptr;          ///< Or else a dynamic node,
  const target::Kernel* kernel = nullptr;  ///< with the backend's kernel for it, if there is one.
};

using Preview = std::vector<PartitionPreview>;

/// Runs any graph, partition by partition. Values pass between them on the host. It borrows the graph and the
/// context. Thread-safe.
class GraphExecutor {
 public:
  GraphExecutor(const ir::Graph& graph, const CompileContext& context);
  ~GraphExecutor();

  /// Null unless the graph fits one plan, as most do. That can run straight on the caller's tensors.
  const SubgraphExecutor* whole() const { return whole_.get(); }

  /// A result may share memory with an input, a constant or another result, unless is_unshared() says
  /// otherwise.
  ir::RunValues run(std::span<const ir::RunValue> inputs, const RunContext& context) const;
  bool is_unshared(size_t output) const { return whole_ || results_[output].is_unshared; }

  /// Compiles the plans that do not depend on data. The shape given for a container is ignored.
  Preview preview(compiler::ShapeKey shapes) const;

  /// Visits those within bodies too.
  void for_each_subgraph(absl::FunctionRef<void(const SubgraphExecutor&)> visit) const;

  /// Those of the subgraph that has the most.
  size_t cached_plans() const;

 private:
  struct Part;
  class RunState;

  struct Result {
    size_t slot;
    bool takes_slot;  ///< Whether the run has computed it, and no later result is the same.
    bool is_unshared;
  };

  int threads_;
  std::unique_ptr<SubgraphExecutor> whole_;

  // Values that pass between partitions have numbered slots. The first is for an absent one, and the graph's
  // inputs follow.
  std::list<Part> parts_;
  std::vector<const ir::Value*> slots_{nullptr};
  ir::RunValues constants_;
  std::vector<Result> results_;
  std::vector<std::unique_ptr<GraphExecutor>> bodies_;  // Those of all dynamic nodes.
};

}  // namespace graphopt::runtime
