#pragma once

#include <graphopt/options.h>
#include <graphopt/tensor.h>

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"
#include "support/memory.h"
#include "support/object_pool.h"

namespace graphopt::runtime {

struct RunRequest {
  /// In the graph's order, with the plan's types and shapes.
  std::span<const Tensor* const> inputs;

  /// One for each graph output. An empty handle receives a new tensor; another is checked and written.
  std::span<Tensor> outputs;

  Arena& arena;
  const RunOptions& options;

  /// If not empty, receives each step's milliseconds.
  std::span<double> step_times;
};

/// Runs a plan, from any number of threads at once.
class Executor {
 public:
  Executor(Plan plan, const target::Backend& backend) : plan_(std::move(plan)), backend_(backend) {}

  const Plan& plan() const { return plan_; }
  void run(const RunRequest& request) const;

 private:
  /// What one run changes, kept for the next so that it need not allocate.
  struct Frame {
    std::vector<std::byte*> addresses;  // For each buffer.
    std::vector<Tensor> owned;          // For each buffer that needs memory outside the arena.
    std::vector<std::unique_ptr<target::KernelState>> states;
    std::vector<const std::byte*> inputs;
    std::vector<std::byte*> outputs;

    void own(size_t buffer, Tensor tensor);
  };

  Frame make_frame() const;
  void bind(const RunRequest& request, Frame& frame) const;
  static void call_kernel(const Step& step, target::KernelState* state, Frame& frame);
  void run_deferred(const Step& step, Frame& frame) const;
  void deliver(const RunRequest& request, const Frame& frame) const;
  void prepare_output(size_t index, const ir::Type& type, Tensor& output) const;
  static Tensor tensor_at(const ir::Value& value, size_t buffer, const Frame& frame);

  Plan plan_;
  const target::Backend& backend_;
  mutable ObjectPool<Frame> frames_;
};

}  // namespace graphopt::runtime
