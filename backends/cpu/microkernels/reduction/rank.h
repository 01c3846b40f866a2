#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/reduction/rows.h"

namespace graphopt::cpu {

/// An order on a row's elements, which are float32, float64 or integers. The two zeros are equal.
struct Ranking {
  ElementType element;
  bool greatest_first;
  bool nan_first;            ///< Otherwise NaN comes last.
  bool later_first = false;  ///< Of equal elements. Only for a `k` of 1.
};

size_t ranking_scratch_bytes(ElementType element, size_t length);

/// Writes the positions of each row's first `k` elements, in that order. `positions` is arranged as `x` is,
/// with rows of `k`. A row has fewer than 2^31 elements.
void rank_rows(const void* x, RowSpan rows, const Ranking& ranking, size_t k, std::byte* scratch,
               int64_t* positions);

}  // namespace graphopt::cpu
