#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/f32/epilogue.h"

// The microkernel for depthwise convolution and pooling, whose windows do not mix channels.

namespace graphopt::cpu::channelwise {

/// The results that the kernel holds in registers.
inline constexpr size_t kTileWidth = 8;

enum class Reduce : uint8_t {
  Weighted,
  Max,
  Mean,
  MaxWithNaN,  ///< Slower. A task of Max turns to it when it meets a NaN.
};

/// One vector of channels of one image.
struct Task {
  Reduce reduce;
  const float* input;
  Epilogue epilogue;
  Lanes lanes;

  // For Reduce::Weighted: a vector for each tap, and one more.
  const float* weights = nullptr;
  const float* bias = nullptr;

  // For Reduce::Mean: the factors of the divisor, by axis. The columns' list has whole tiles.
  const float* row_counts = nullptr;
  const float* column_counts = nullptr;
};

void run(const Sliding& sliding, const Task& task);

}  // namespace graphopt::cpu::channelwise
