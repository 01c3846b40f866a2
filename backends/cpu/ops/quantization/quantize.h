#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/select/registry.h"

namespace graphopt::cpu::int8 {

/// Where the outputs of a DynamicQuantizeLinear go. The last two may be null.
struct Quantized {
  uint8_t* bytes;
  float* scale;
  uint8_t* zero_point;
};

/// What quantize_dynamically() uses, at the start of the shared scratch memory.
inline constexpr size_t kQuantizerScratchBytes = 2048;

/// DynamicQuantizeLinear on the `count` elements of the first input.
BoundKernel quantize_dynamically(size_t count, int threads, Quantized (*destination)(const KernelCall&));

}  // namespace graphopt::cpu::int8
