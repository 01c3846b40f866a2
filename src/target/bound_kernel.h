#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <absl/functional/any_invocable.h>
#include "base/small_vector.h"

// A kernel's work for one set of extents, as tasks. The executor owns the loops and the threads.

namespace graphopt::target {

/// The memory of one call. An input that is absent, or that the kernel has prepacked, is null.
struct KernelCall {
  std::span<const std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch;  ///< Shared by all tasks, and kept from one phase to the next.

  template <class T>
  const T* input(size_t index) const {
    return reinterpret_cast<const T*>(inputs[index]);
  }

  template <class T>
  T* output(size_t index = 0) const {
    return reinterpret_cast<T*>(outputs[index]);
  }
};

struct Task {
  static constexpr size_t kNone = SIZE_MAX;

  size_t index;

  /// The task of this phase that last had the same scratch memory. What that one left there can be reused.
  size_t previous;
  std::byte* scratch;  ///< The thread's own, on a cache line.

  template <class T>
  T* scratch_as() const {
    return reinterpret_cast<T*>(scratch);
  }

  /// Where runs of `length` tasks share something in scratch: whether this one must prepare it.
  bool starts_run_of(size_t length) const { return previous == kNone || previous / length != index / length; }
};

/// Tasks that may run in any order and on any thread, with the same result. A thread gets neighbouring ones,
/// and the same share in each phase, so a kernel numbers them in the order of its output's rows.
struct Phase {
  size_t tasks = 1;

  /// An estimate for all tasks on one thread. It decides how many threads they are worth.
  double microseconds = 0;
  size_t thread_scratch_bytes = 0;

  absl::AnyInvocable<void(const KernelCall&, const Task&)> run;

  /// If given, it is called on one thread before the tasks, which are skipped if it returns false.
  absl::AnyInvocable<bool(const KernelCall&)> begin;

  /// Whether its one task is a library's, which may fork by itself.
  bool is_opaque = false;
};

/// Where an output lies within the first input.
struct Window {
  size_t offset;  ///< In bytes.
  Shape strides;  ///< In elements.

  friend bool operator==(const Window&, const Window&) = default;
};

class Kernel;

/// It belongs to one concurrent run, and serves it until the extents change. Its kernel outlives it.
struct BoundKernel {
  BoundKernel() = default;
  BoundKernel(Phase phase) { phases.push_back(std::move(phase)); }

  /// The kernel that was built for these extents alone, if any. Reports name it.
  std::shared_ptr<const Kernel> delegate;

  /// Each begins when the one before has ended.
  SmallVector<Phase, 1> phases;
  size_t scratch_bytes = 0;

  /// Those that it really does, if they are not those of the op's definition.
  std::optional<double> multiply_adds;

  /// One for each output, with KernelInfo::cuts_windows.
  std::vector<Window> windows;

  /// Runs `next` afterwards, in the same scratch memory.
  BoundKernel& then(BoundKernel next);

  /// Makes each phase depend on `is_wanted(call)`.
  template <class Condition>
  BoundKernel& only_if(const Condition& is_wanted) {
    for (Phase& phase : phases) {
      phase.begin = [=, begin = std::move(phase.begin)](const KernelCall& call) mutable {
        return is_wanted(call) && (!begin || begin(call));
      };
    }
    return *this;
  }
};

/// One task that calls body(call).
template <class Body>
Phase opaque_phase(Body body) {
  return {
      .run = [body = std::move(body)](const KernelCall& call, const Task& /*task*/) mutable { body(call); },
      .is_opaque = true};
}

}  // namespace graphopt::target
