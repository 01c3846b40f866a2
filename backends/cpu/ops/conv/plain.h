#pragma once

#include "cpu/ops/conv/problem.h"

namespace graphopt::cpu {

/// The definition, as plain loops over the model's own weights. It is slow, and takes any convolution.
KernelPtr lower_plain(const Convolution& convolution, Workers workers);

}  // namespace graphopt::cpu
