#pragma once

#include "ops/quantization.h"
#include "support/workers.h"

namespace graphopt::cpu::integer {

/// As DynamicQuantizeLinear.
ops::Grid quantize_dynamically(const float* from, uint8_t* to, size_t count, Workers workers);

}  // namespace graphopt::cpu::integer
