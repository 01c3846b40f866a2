#pragma once

#include <optional>

#include "target/kernel.h"

// Which steps are too small for threads of their own, and so may run side by side.

namespace graphopt::target {

/// An estimate of the time of a step that is worth one of `threads`. Nothing if it is worth more, or if it
/// must stay on the calling thread.
std::optional<double> serial_microseconds(const Kernel& kernel, const BoundKernel& bound,
                                          const Operands& operands, int threads);

/// A rough time for a kernel that states none, from the size of its operands.
double rough_microseconds(const Kernel& kernel, const Operands& operands);

/// Whether that many such steps, which together take that long, gain by running side by side.
bool is_worth_a_barrier(size_t steps, double microseconds, int threads);

}  // namespace graphopt::target
