#pragma once

#include <vector>

#include "cpu/select/registry.h"

namespace graphopt::cpu {

struct GuardedInput {
  size_t input;
  size_t floats;
};

/// Runs `fast`, which is right only for finite inputs, or `fallback` if one of `inputs` holds a NaN or an
/// infinity. `fallback` must have no state.
KernelPtr guard_finite(KernelPtr fast, std::vector<GuardedInput> inputs, KernelPtr fallback, Workers workers);

/// The node's float32 inputs that are not constants.
std::vector<GuardedInput> varying_inputs(const Node& node);

}  // namespace graphopt::cpu
