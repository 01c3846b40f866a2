#pragma once

#include <graphopt/options.h>

#include <functional>

namespace graphopt::python {

/// Calls `run` without the GIL, and in the main thread with options that SIGINT cancels. Python's handler
/// then raises KeyboardInterrupt. If the program has set one that raises nothing, the run starts again.
void run_interruptibly(RunOptions options, const std::function<void(const RunOptions&)>& run);

}  // namespace graphopt::python
