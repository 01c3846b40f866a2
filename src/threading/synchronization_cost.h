#pragma once

#include <cstddef>

// The one model of what a parallel phase costs beyond its tasks. Dividing work, choosing threads and choosing
// kernels all use it. It is fixed, not measured, as they must not vary from one process to the next.

namespace graphopt {

/// To start a phase on so many threads, and to learn that it has ended. Nothing for one thread.
double synchronization_microseconds(size_t threads);

/// How many of `threads` finish soonest what takes that long on one.
size_t threads_worth(double microseconds, size_t threads);

}  // namespace graphopt
