#pragma once

#include <vector>

#include "cpu/select/family.h"

namespace graphopt::cpu {

struct GuardedInput {
  size_t input;
  size_t floats;
};

/// Runs `fast`, which is right for finite numbers alone, unless one of these inputs holds another. `fallback`
/// has no state.
KernelPtr guard_finite(KernelPtr fast, std::vector<GuardedInput> inputs, KernelPtr fallback, Workers workers);

/// The node's float32 inputs that are no constants.
std::vector<GuardedInput> varying_inputs(const Node& node);

}  // namespace graphopt::cpu
