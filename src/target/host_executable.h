#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include "base/object_pool.h"
#include "base/stopwatch.h"
#include "platform/memory.h"
#include "target/binding.h"
#include "target/executable.h"

// Running a plan's steps on the host. A GPU's executable uses the same parts for the steps that stay there.

namespace graphopt::target {

/// Throws if the run is cancelled or past its deadline, and waits while other runs have the pool's threads.
void before_step(const RunOptions& options);

/// Gives an empty handle a new tensor of the static type, and refuses a tensor of another.
void prepare_output(const std::string& name, const ir::Type& type, Tensor& output);

/// Calls run_step(index) for each step, and times it if the caller asks.
template <class RunStep>
void for_each_step(const Plan& plan, const Invocation& call, const RunStep& run_step) {
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    before_step(call.options);
    if (call.step_times.empty()) {
      run_step(i);
    } else {
      const Stopwatch stopwatch;
      run_step(i);
      call.step_times[i] = stopwatch.milliseconds();
    }
  }
}

/// A Binding with the addresses of its host buffers in one run. While the sizes stay the same, reusing it
/// allocates nothing.
class HostBindings {
 public:
  explicit HostBindings(const Plan& plan);

  /// Returns false if the plan cannot serve the call's sizes. A caller's tensor on the device gets a copy on
  /// the host, if `is_used_on_host` says so of its buffer.
  bool bind(const Invocation& call, absl::FunctionRef<bool(size_t buffer)> is_used_on_host);

  std::byte* address(size_t buffer) const { return buffer == kNoBuffer ? nullptr : addresses_[buffer]; }

  void run_step(size_t index);

  /// Copies the results that were not computed in the caller's tensors.
  void finish(const Invocation& call);

 private:
  void bind_callers_tensor(size_t buffer, const Invocation& call, bool is_used_on_host);

  const Plan& plan_;
  Binding binding_;
  Arena derived_;
  size_t finished_version_ = 0;           // The binding's version in the last run that ended.
  std::vector<std::byte*> addresses_;     // For each buffer.
  std::vector<Tensor> computed_;          // For each buffer that the SizeProgram fills.
  std::vector<Tensor> copies_;            // For each buffer that stands in for a caller's tensor.
  std::vector<const std::byte*> inputs_;  // Of the current step.
  std::vector<std::byte*> outputs_;
};

/// Calls the kernels one after the other.
class HostExecutable final : public Executable {
 public:
  using Executable::Executable;

  bool run(const Invocation& call) const override;

 private:
  mutable ObjectPool<HostBindings> bindings_;
};

}  // namespace graphopt::target
