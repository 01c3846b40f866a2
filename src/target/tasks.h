#pragma once

#include <cstddef>

#include "target/bound_kernel.h"

// How work is divided into tasks and threads, and the loop that runs them.

namespace graphopt::target {

/// Into how many tasks to cut `items` equal items, which take that long on one thread.
size_t tasks_for(size_t items, double microseconds, int threads);

/// How many of `threads` the phase is worth.
int threads_for(const Phase& phase, int threads);

/// The shared scratch memory, and after it that of each thread.
size_t total_scratch_bytes(const BoundKernel& kernel, int threads);

/// Runs all phases. The call has total_scratch_bytes().
void run_phases(BoundKernel& kernel, const KernelCall& call, int threads);

}  // namespace graphopt::target
