#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/f32/functions.h"

// Kernels that run along one axis of a tensor.

namespace graphopt::cpu {

/// `count` neighbouring lines of `length` elements each. With a `step` of 1 the lines follow one another;
/// otherwise they stand side by side, and `step` leads from an element to the next of its line.
struct Lines {
  size_t count;
  size_t length;
  size_t step;
};

/// Writes the sum of each line over the divisor.
void sum_lines(const float* x, Lines lines, float divisor, float* sums);

struct Normalization {
  float epsilon = 0;
  bool centres = true;
  bool divides = false;  ///< By the deviation, which is slower than a factor, and keeps whole numbers.
};

/// Gives each of the lines, which follow one another, a mean of 0 if it is to be centred, and a mean square
/// of 1. Then it scales and shifts it. `y` may be `x`.
void normalize_lines(const float* x, Lines lines, Normalization how, Rows scale, Rows shift, float* y);

/// What becomes of a weight below the least normal number. Keeping it is slower.
enum class Underflow : uint8_t { Zero, Gradual };

/// `y` may be `x`.
void softmax_lines(const float* x, Lines lines, Underflow underflow, float* y);

/// The same for lines that follow one another, and go on in `blocks` such arrays, `block_step` apart.
void softmax_blocks(const float* x, Lines lines, size_t blocks, size_t block_step, Underflow underflow,
                    float* y);

}  // namespace graphopt::cpu
