#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include "base/object_pool.h"
#include "base/stopwatch.h"
#include "platform/arena.h"
#include "target/binding.h"
#include "target/executable.h"

// Running a plan's steps on the host. A GPU's executable uses the same parts for the steps that stay there.

namespace graphopt::target {

/// Throws if the run is cancelled or past its deadline, and waits while other runs have the pool's threads.
void before_step(const RunOptions& options);

/// Gives an empty handle a new tensor of the static type, and refuses a tensor of another.
void prepare_output(const std::string& name, const ir::Type& type, Tensor& output);

/// Calls run_step(index) for each step of a plan that has no loop, and times it if the caller asks.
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

  const Binding& binding() const { return binding_; }

  std::byte* address(size_t buffer) const {
    if (buffer == kNoBuffer) return nullptr;
    const auto [root, offset, stride] = binding_.place(buffer);
    return addresses_[root] + offset + iteration_ * stride;
  }

  /// Runs all steps, with the plan's loop and groups.
  void run_steps(const Invocation& call);

  void run_step(size_t index);

  /// Copies the results that were not computed in the caller's tensors.
  void finish(const Invocation& call);

  /// Frees the copies of the caller's tensors, which finish() does too.
  void release_copies() { copies_.clear(); }

 private:
  /// The addresses that a step's kernel is called with.
  struct Arguments {
    std::vector<const std::byte*> inputs;
    std::vector<std::byte*> outputs;
  };

  /// What each step of a group has to itself.
  struct Member {
    Arguments arguments;
    std::exception_ptr error;
    double milliseconds = 0;
  };

  void place_buffers(std::byte* arena);
  void bind_callers_tensor(size_t buffer, const Invocation& call, bool is_used_on_host);
  void run_range(StepRange steps, const Invocation& call);
  void prefetch_step(size_t index) const;
  void run_group(StepRange group, double microseconds, std::span<double> step_times);
  void call_kernel(size_t index, Arguments& arguments, int threads);
  bool has_current_derived() const;

  const Plan& plan_;
  Binding binding_;
  std::vector<size_t> callers_buffers_;
  std::vector<const ir::Fact*> results_;

  std::vector<std::byte*> addresses_;  // For each buffer that has no parent.
  std::vector<Tensor> computed_;       // For each buffer that the SizeProgram fills.
  std::vector<Tensor> copies_;         // They stand in for the caller's tensors.
  Arena derived_;
  std::byte* arena_ = nullptr;
  size_t placed_version_ = 0;    // The binding's version that the addresses are for, with that arena.
  size_t finished_version_ = 0;  // Its version in the last run that ended.

  size_t iteration_ = 0;
  Arguments arguments_;
  std::vector<Member> members_;
};

/// Calls the kernels in the plan's order.
class HostExecutable final : public Executable {
 public:
  using Executable::Executable;

  bool run(const Invocation& call) const override;
  void release_spares() const override { bindings_.drop_idle(1); }

 private:
  mutable ObjectPool<HostBindings> bindings_;
};

}  // namespace graphopt::target
