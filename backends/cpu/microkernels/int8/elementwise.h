#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/f32/epilogue.h"

// The int8 microkernels other than GEMM: requantization, quantization, LUTs and arithmetic. An output may
// alias an operand of the same type.

namespace graphopt::cpu::int8 {

/// Quantization parameters, with int8 mapped to uint8: a byte stands for ((byte ^ flip) - zero) * scale.
struct U8QuantParams {
  float scale = 1;
  int32_t zero = 0;
  uint8_t flip = 0;
};

/// The epilogue of an int8 GEMM: late(early(sum * scale + bias) + residual), stored as float32 or as int8.
struct Requantization {
  /// For each column, and a vector more. With no scales, the results are the int32 sums themselves.
  const float* scales = nullptr;
  const float* biases = nullptr;
  float input_scale = 1;
  Activations activations;

  /// It has the output's layout. Each of the two is float32 unless it has quantization parameters.
  const std::byte* residual = nullptr;
  std::optional<U8QuantParams> residual_params;
  std::byte* results = nullptr;
  std::optional<U8QuantParams> output_params;
  size_t columns = 0;
};

/// Some columns of some neighbouring rows. The rows have whole vectors and no gaps, and are overwritten.
struct Sums {
  int32_t* data;
  size_t first_row;
  size_t rows;
  size_t first_column;
  size_t columns;
};

void requantize(const Requantization& epilogue, const Sums& sums);

void quantize(const float* from, uint8_t* to, size_t count, U8QuantParams params);
void dequantize(const uint8_t* from, float* to, size_t count, U8QuantParams params);

struct Range {
  float least = 0;
  float greatest = 0;
};
/// Of the numbers, and zero.
Range range_of(const float* numbers, size_t count);

void apply_lut(const uint8_t* lut, const uint8_t* from, uint8_t* to, size_t count);

/// The sum or the product of two quantized values, clipped and requantized.
struct BinaryOp {
  bool multiplies = false;
  U8QuantParams a;
  U8QuantParams b;
  U8QuantParams to;
  float low = -INFINITY;
  float high = INFINITY;
};

struct Operand {
  const uint8_t* data;
  bool repeats = false;  ///< Whether the first stands for all.
};

void combine(const BinaryOp& binary_op, Operand a, Operand b, uint8_t* to, size_t count);

/// flip() maps to uint8. widen() gives int16, with the zero point subtracted.
void flip(const uint8_t* from, uint8_t* to, size_t count, U8QuantParams params);
void widen(const uint8_t* from, int16_t* to, size_t count, U8QuantParams params);

}  // namespace graphopt::cpu::int8
