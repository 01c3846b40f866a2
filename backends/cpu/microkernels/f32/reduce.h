#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/f32/elementwise.h"

// The microkernels that reduce along one axis: sums, layer normalization and Softmax.

namespace graphopt::cpu {

/// `count` neighbouring rows of `length` elements each. With a `step` of 1 the rows follow one another;
/// otherwise they are interleaved, and `step` leads from an element to the next of its row.
struct RowSpan {
  size_t count;
  size_t length;
  size_t step;
};

/// Writes the sum of each row, divided by `divisor`.
void sum_rows(const float* x, RowSpan rows, float divisor, float* sums);

struct Normalization {
  float epsilon = 0;
  bool centres = true;
  bool divides = false;  ///< By the deviation, which is slower than a factor, and keeps whole numbers.
};

/// Normalizes each contiguous row to a mean square of 1, and to a mean of 0 if it is centred. Then scales and
/// shifts it. `y` may be `x`.
void normalize_rows(const float* x, RowSpan rows, Normalization how, Rows scale, Rows shift, float* y);

/// What becomes of a weight below the least normal number. Keeping it is slower.
enum class Underflow : uint8_t { Zero, Gradual };

/// `y` may be `x`.
void softmax_rows(const float* x, RowSpan rows, Underflow underflow, float* y);

/// The same for contiguous rows that continue in `blocks` such arrays, `block_step` apart.
void softmax_blocks(const float* x, RowSpan rows, size_t blocks, size_t block_step, Underflow underflow,
                    float* y);

}  // namespace graphopt::cpu
