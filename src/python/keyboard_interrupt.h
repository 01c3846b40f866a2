#pragma once

#include <graphopt/options.h>

#include <functional>

namespace graphopt::python {

/// A flag for RunOptions::cancel that also reaches a run in the main thread, which watches another.
struct Cancellation {
  void set(bool is_cancelled);

  std::atomic<bool> flag = false;
};

/// Calls `run` without the GIL, and in the main thread with options that SIGINT cancels. Python's handler
/// then raises KeyboardInterrupt. If the program has set one that raises nothing, the run starts again.
void run_interruptibly(RunOptions options, const std::function<void(const RunOptions&)>& run);

}  // namespace graphopt::python
