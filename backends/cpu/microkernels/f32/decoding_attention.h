#pragma once

#include <cstddef>
#include <span>

#include "cpu/microkernels/f32/matrix_copy.h"

// Attention for one query of each head, as when a decoder makes a token. A panel of queries would leave all
// lanes but one idle, so here they go along the keys and the values.

namespace graphopt::cpu::attention {

/// One number for each key, or for all.
struct MaskRow {
  const float* data = nullptr;
  size_t step = 0;
};

/// The online softmax of one query, over the keys so far.
struct LoneQuery {
  const float* elements;
  MaskRow mask;
  MaskRow visible;
  float peak;
  float total;
  float* sums;  ///< With room for whole vectors.
};

/// Both matrices have a key in each row, and a step of 1 along some axis.
struct KeyRange {
  Strided<const float> keys;
  Strided<const float> values;
  size_t begin;
  size_t end;
  size_t depth;
  size_t width;
  float scale;
  float softcap;
};

/// The queries share each block of keys and values while it is in the cache.
void attend_alone(const KeyRange& range, std::span<LoneQuery> queries);

}  // namespace graphopt::cpu::attention
