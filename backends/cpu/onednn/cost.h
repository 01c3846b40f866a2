#pragma once

#include "cpu/select/registry.h"

namespace graphopt::cpu::onednn {

/// The estimated microseconds of a convolution or a GEMM on oneDNN's best kernels, comparable with our own
/// estimates.
double cost_of(const Node& node, Workers workers);

}  // namespace graphopt::cpu::onednn
