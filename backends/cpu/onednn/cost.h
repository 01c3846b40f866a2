#pragma once

#include "cpu/select/family.h"

namespace graphopt::cpu::onednn {

/// The microseconds of a convolution or a product on oneDNN's best kernels, on the scale of our own.
double cost_of(const Node& node, Workers workers);

}  // namespace graphopt::cpu::onednn
