#pragma once

#include "cpu/microkernels/narrow/gemm.h"

// The product of 4-bit weights and activations that are rounded to int8, with a scale for each block of the
// weights. Up to 32 such terms fit sums of 16 bits.

namespace graphopt::cpu::narrow {

inline constexpr size_t kMostInt8Vectors = 2;

/// The bytes of a quantized row.
size_t quantized_bytes(size_t depth, size_t block_rows);

void quantize_row(const float* a, size_t depth, size_t block_rows, std::byte* to);

struct QuantizedRows {
  const std::byte* data;
  size_t count;
  size_t depth;
};

void multiply_quantized(const Panel& panel, const QuantizedRows& a, const float* bias,
                        const gemm::Result& result);

}  // namespace graphopt::cpu::narrow
