#pragma once

#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// For tiles of `side` by `side` results. The transforms for that size and the convolution's taps must exist.
KernelPtr make_winograd_kernel(const Convolution& convolution, size_t side, const KernelContext& context);

}  // namespace graphopt::cpu
