#pragma once

#include "cpu/ops/conv/problem.h"

namespace graphopt::cpu {

/// Naive loops over the original weights: the slow fallback, which takes any convolution.
KernelPtr make_naive_conv(const Convolution& convolution, Workers workers);

}  // namespace graphopt::cpu
