#pragma once

#include <cstddef>
#include <cstdint>

namespace graphopt::cpu {

/// Rows of any element type to read. The steps count elements; 0 repeats a row, or a row's first element.
struct ElementRows {
  const std::byte* data;
  size_t row_step;
  size_t column_step;  ///< 0 or 1.

  /// Whether rows of that length are as good as one long row.
  bool are_regular(size_t columns) const { return row_step == columns * column_step; }
};

/// Calls `body` with a zero of the unsigned type of 1, 2, 4 or 8 bytes.
template <class Body>
void with_word_of(size_t bytes, const Body& body) {
  if (bytes == sizeof(uint32_t)) return body(uint32_t{});
  if (bytes == sizeof(uint64_t)) return body(uint64_t{});
  bytes == 1 ? body(uint8_t{}) : body(uint16_t{});
}

/// Copies `count` elements of `bytes` bytes each, from that column of the first row on, so that they lie in
/// order.
void gather_rows(const ElementRows& rows, size_t bytes, size_t columns, size_t column, size_t count,
                 std::byte* to);

}  // namespace graphopt::cpu
