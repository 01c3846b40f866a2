#pragma once

#include <cstddef>

#include "threading/job.h"

namespace graphopt {

/// Runs tasks 0 to count - 1 on at most `threads` threads: the caller, and the workers of its run's region,
/// or outside a run those that the current pool has free. Inside a task it stays on the calling thread.
void parallel_for(size_t count, int threads, Job::Body body);

/// For a simulation: until it is called with null, `runner` does this thread's jobs in place of the pool.
using JobRunner = absl::FunctionRef<void(Job& job, size_t threads)>;
void divert_jobs(const JobRunner* runner);

}  // namespace graphopt
