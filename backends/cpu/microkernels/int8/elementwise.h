#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/f32/epilogue.h"

// The loops that turn sums and real numbers into bytes, and bytes into other bytes. Results may lie on an
// operand of their own type.

namespace graphopt::cpu::integer {

/// A grid with its bytes read as unsigned: (byte ^ flip) - zero counts the steps.
struct Code {
  float scale = 1;
  int32_t zero = 0;
  uint8_t flip = 0;
};

/// What becomes of a product's sums: late(early(sum * scale + bias) + addend), as floats or as bytes.
struct Finish {
  /// For each column, and a vector more. With no scales, the results are the int32 sums themselves.
  const float* scales = nullptr;
  const float* biases = nullptr;
  float image_scale = 1;
  Activations activations;

  /// Lies as the results do. Without a code, it is floats; and so are they.
  const std::byte* addend = nullptr;
  std::optional<Code> addend_code;
  std::byte* results = nullptr;
  std::optional<Code> code;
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

void finish(const Finish& finish, const Sums& sums);

void quantize(const float* from, uint8_t* to, size_t count, Code code);
void dequantize(const uint8_t* from, float* to, size_t count, Code code);

struct Range {
  float least = 0;
  float greatest = 0;
};
/// Of the numbers, and zero.
Range range_of(const float* numbers, size_t count);

void look_up(const uint8_t* table, const uint8_t* from, uint8_t* to, size_t count);

/// The sum or the product of what two bytes stand for, clipped and quantized.
struct Combination {
  bool multiplies = false;
  Code a;
  Code b;
  Code to;
  float low = -INFINITY;
  float high = INFINITY;
};

struct Bytes {
  const uint8_t* data;
  bool repeats = false;  ///< Whether the first stands for all.
};

void combine(const Combination& combination, Bytes a, Bytes b, uint8_t* to, size_t count);

/// Makes each byte unsigned, or its steps a 16-bit number.
void flip(const uint8_t* from, uint8_t* to, size_t count, Code code);
void widen(const uint8_t* from, int16_t* to, size_t count, Code code);

/// The steps are those from one row to the next.
void transpose(const uint8_t* from, uint8_t* to, size_t rows, size_t columns, size_t from_step,
               size_t to_step);

}  // namespace graphopt::cpu::integer
