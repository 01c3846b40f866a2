#pragma once

#include <atomic>
#include <chrono>
#include <optional>

namespace graphopt {

/// What may stop the work of a thread. Workers take that of the thread whose tasks they do.
struct Interruption {
  const std::atomic<bool>* cancel = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline;

  static const Interruption& current();
};

/// Sets the calling thread's, and restores the one it had. Work whose result or failure outlives the run,
/// such as compiling, sets an empty one.
class ScopedInterruption {
 public:
  explicit ScopedInterruption(const Interruption& interruption);
  ~ScopedInterruption();
  ScopedInterruption(const ScopedInterruption&) = delete;
  ScopedInterruption& operator=(const ScopedInterruption&) = delete;

 private:
  Interruption outer_;
};

/// Throws Cancelled if this thread's run is cancelled or past its deadline. At most it reads the clock, so a
/// loop that can run long calls it for each row or iteration.
void check_interruption();

}  // namespace graphopt
