#pragma once

#include <cstddef>
#include <cstdint>

// Cast between float32 and the bits of bfloat16. Unlike the processor's own conversion, it keeps denormals.

namespace graphopt::cpu {

void narrow_to_bfloat16(const float* from, uint16_t* to, size_t count);
void widen_from_bfloat16(const uint16_t* from, float* to, size_t count);

}  // namespace graphopt::cpu
