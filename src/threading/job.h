#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>

#include <absl/functional/function_ref.h>
#include "platform/float_mode.h"
#include "platform/interruption.h"

namespace graphopt {

/// One parallel-for. It lives on the caller's stack.
class Job {
 public:
  static constexpr size_t kNoTask = SIZE_MAX;

  /// No two tasks run at once with the same `thread`, and `previous` is the last one that had it.
  using Body = absl::FunctionRef<void(size_t index, size_t previous, size_t thread)>;

  /// While it lives, the thread is inside the job's tasks, with the caller's floating-point mode and
  /// interruption.
  class Scope {
   public:
    explicit Scope(const Job& job);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    ScopedFloatMode mode_;
    ScopedInterruption interruption_;
  };

  Job(size_t count, Body body) : count_(count), body_(body) {}

  static bool is_in_task();

  size_t count() const { return count_; }

  /// Keeps the first exception for the caller, and skips the tasks that come after it.
  void run_task(size_t index, size_t previous, size_t thread) noexcept;

  void rethrow_failure() const;

 private:
  size_t count_;
  Body body_;
  FloatMode mode_ = FloatMode::current();
  Interruption interruption_ = Interruption::current();
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace graphopt
