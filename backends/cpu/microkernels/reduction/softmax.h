#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/reduction/rows.h"

namespace graphopt::cpu {

enum class SoftmaxForm : uint8_t {
  Flushing,   ///< A weight below the least normal float32 becomes zero.
  Gradual,    ///< It is kept, which is slower.
  Logarithm,  ///< LogSoftmax.
};

/// For float and double. `y` may be `x`.
template <class T>
void softmax_rows(const T* x, RowSpan rows, SoftmaxForm form, T* y);

/// The same for contiguous rows that continue in `blocks` such arrays, `block_step` apart.
void softmax_blocks(const float* x, RowSpan rows, size_t blocks, size_t block_step, SoftmaxForm form,
                    float* y);

}  // namespace graphopt::cpu
