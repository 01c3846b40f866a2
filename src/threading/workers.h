#pragma once

#include <algorithm>
#include <cstddef>

#include <absl/functional/function_ref.h>

namespace graphopt {

inline constexpr int kMaxThreads = 1024;

/// A parallel-for over a fixed number of threads: the caller, and workers from the current pool.
/// Work is divided by that number alone, so results never depend on which pool threads are free.
class Workers {
 public:
  explicit Workers(int threads = 1) : threads_(threads) {}

  int threads() const { return threads_; }

  /// Whether the calling thread is inside a task. A nested run() stays on that thread.
  static bool in_task();

  /// Calls task(0) to task(count - 1) in the caller's floating-point mode, and returns when all have.
  /// An exception from a task is thrown here.
  void run(size_t count, absl::FunctionRef<void(size_t)> task) const;

  /// Calls body(begin, end) on one part of [0, count) for each thread; parts hold at least `grain` items.
  template <class Body>
  void split(size_t count, size_t grain, const Body& body) const {
    if (count == 0) return;
    const size_t parts = std::clamp<size_t>(count / std::max<size_t>(grain, 1), 1, threads_);
    run(parts, [&](size_t part) { body(count * part / parts, count * (part + 1) / parts); });
  }

 private:
  int threads_;
};

}  // namespace graphopt
