#pragma once

#include "ops/quantization/quantization.h"
#include "threading/workers.h"

namespace graphopt::cpu::int8 {

/// As DynamicQuantizeLinear.
ops::QuantParams quantize_dynamically(const float* from, uint8_t* to, size_t count, Workers workers);

}  // namespace graphopt::cpu::int8
