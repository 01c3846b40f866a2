#pragma once

#include <cstddef>
#include <cstdint>

// What the microkernels that work along one axis share.

namespace graphopt::cpu {

/// `count` neighbouring rows of `length` elements each. With a `step` of 1 the rows follow one another;
/// otherwise they are interleaved, and `step` leads from an element to the next of its row.
struct RowSpan {
  size_t count;
  size_t length;
  size_t step;

  /// From a row's first element to that of the next.
  size_t row_step() const { return step == 1 ? length : 1; }
};

/// The most rows that one call reduces, scans or ranks. Their totals stay in the first-level cache.
inline constexpr size_t kTileRows = 1024;

/// How a reduction or a scan combines two values. Integers wrap around, and a NaN wins.
enum class Monoid : uint8_t { Sum, Product, Min, Max };

}  // namespace graphopt::cpu
