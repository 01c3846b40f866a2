#pragma once

#include <vector>

#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// Runs `fast`, which is right only for finite inputs, or `fallback` if one of `inputs` holds a NaN or an
/// infinity.
KernelPtr guard_finite(KernelPtr fast, std::vector<size_t> inputs, KernelPtr fallback, Workers workers);

/// The node's float32 inputs that are not constants.
std::vector<size_t> varying_inputs(const Node& node);

}  // namespace graphopt::cpu
