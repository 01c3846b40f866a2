#pragma once

#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// For a node with free sizes whose kernels need exact ones, as oneDNN's do. It selects and builds a kernel
/// whenever it is bound, and leaves the rest of the plan alone.
KernelPtr make_rebuilt_kernel(const Node& node, const Selector& selector);

}  // namespace graphopt::cpu
