#pragma once

#include <memory>
#include <vector>

#include "base/object_pool.h"
#include "runtime/plan.h"
#include "runtime/run_request.h"

namespace graphopt::runtime {

class DevicePlan;

/// Throws if the run is cancelled or past its deadline, and waits while others have the pool's threads.
void before_step(const RunOptions& options);

/// Gives an empty handle a new tensor of the static type, and refuses a tensor of another.
void prepare_output(const std::string& name, const ir::Type& type, Tensor& output);

/// Runs a plan, from any number of threads at once.
class Executor {
 public:
  Executor(Plan plan, const target::Backend& backend);
  ~Executor();

  const Plan& plan() const { return plan_; }

  /// Null for a backend without a GPU.
  const DevicePlan* device_plan() const { return device_plan_.get(); }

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
  void bind_callers(size_t buffer, const RunRequest& request, Frame& frame) const;
  static void run_on_host(const Step& step, target::KernelState* state, Frame& frame);
  static void call_kernel(const Step& step, target::KernelState* state, Frame& frame);
  void deliver(const RunRequest& request, const Frame& frame) const;

  Plan plan_;
  std::unique_ptr<const DevicePlan> device_plan_;
  mutable ObjectPool<Frame> frames_;
};

}  // namespace graphopt::runtime
