#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <absl/functional/function_ref.h>
#include "target/backend.h"

// Kernels for the ops whose results have no shape before they are computed. They run between plans.

namespace graphopt::target {

/// The executor's threads, for a kernel that learns its next phase from the results of the last.
class TaskRunner {
 public:
  explicit TaskRunner(int threads) : threads_(threads) {}

  /// Into how many tasks to cut `items` equal items, which take that long on one thread.
  size_t tasks_for(size_t items, double microseconds) const;

  /// Runs task(0) to task(tasks - 1) as one phase, which takes that long on one thread. Unlike those of a
  /// plan, these tasks may allocate.
  void run(size_t tasks, double microseconds, absl::FunctionRef<void(size_t)> task) const;

  /// Calls body(begin, end) on parts of [0, items). Its results must not depend on the parts.
  void split(size_t items, double microseconds, absl::FunctionRef<void(size_t, size_t)> body) const;

 private:
  int threads_;
};

/// What Backend::lower() may give for a node of an ir::SelfSizingOp, whose sizes and ranks may be unknown.
/// Any other kernel leaves the node to the op's reference kernel.
class SelfSizingKernel : public Kernel {
 public:
  /// As SelfSizingOp::produce(). The inputs are aligned and may be empty. The results share no memory with
  /// them or with each other.
  virtual std::vector<Tensor> produce(ir::Inputs inputs, size_t output_count,
                                      const TaskRunner& runner) const = 0;

  std::optional<BoundKernel> bind(const Operands& /*operands*/) const final { return std::nullopt; }
};

bool is_self_sizing(const ir::Node& node);

/// Null unless the node sizes its own results and the backend has a kernel for it.
std::unique_ptr<const SelfSizingKernel> lower_self_sizing(const ir::Node& node, const Backend& backend);

/// As ir::evaluate(): applies the op's shape rule, then runs the kernel.
std::vector<Tensor> evaluate(const SelfSizingKernel& kernel, const ir::Op& op, std::vector<Tensor> inputs,
                             size_t output_count, int threads);

}  // namespace graphopt::target
