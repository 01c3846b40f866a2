#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/f32/matrix_copy.h"

// Attention with online softmax, for a panel of queries that lie side by side in the lanes. Softmax then runs
// down the rows with no reduction across a vector, and its weights come out as the panel that the second GEMM
// needs. Keys are taken a block at a time: when a block raises a query's running maximum, the earlier sums
// are rescaled.

namespace graphopt::cpu::attention {

inline constexpr size_t kKeysPerBlock = 96;

/// A tile may write so many rows past the last.
inline constexpr size_t kSpareRows = 8;

/// A panel has aligned rows of `vectors` vectors.
struct Task {
  size_t vectors;
  size_t count;                 ///< Of keys.
  size_t depth;                 ///< Of a query or a key.
  size_t width;                 ///< Of a value.
  const float* queries;         ///< A panel of `depth` rows.
  Strided<const float> keys;    ///< One in each row,
  Strided<const float> values;  ///< and so are these.
  const float* mask;            ///< A panel of `count` rows, or null.
  const float* visible;         ///< The same, with zeros where the mask takes a score's place.
  float scale;
  float softcap;
  float sink;  ///< Minus infinity for none.
  bool zero_masked_rows;

  /// If it is causal, the first query sees the keys up to number `position`, and at most `window` of them.
  bool is_causal;
  int64_t position;
  int64_t window;

  float* scores;  ///< A panel of kKeysPerBlock + kSpareRows rows.
  float* result;  ///< A panel of `width` + kSpareRows rows.
};

void attend(const Task& task);

}  // namespace graphopt::cpu::attention
