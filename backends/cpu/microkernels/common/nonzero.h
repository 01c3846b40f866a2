#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// From a tensor to the coordinates of its nonzero elements, by way of a bitmap.

namespace graphopt::cpu {

inline constexpr size_t kMarksPerWord = 64;

struct MarkedElements {
  const void* data;
  size_t count;
  size_t element_bytes;  ///< 1, 2, 4 or 8.
  bool has_signed_zero;
};

/// Sets one bit for each element that is not zero, and clears the others in those words. Returns how many it
/// has set.
size_t mark_nonzero(const MarkedElements& elements, uint64_t* marks);

/// Writes the position of each bit that is set, counted from `first`.
void list_marks(std::span<const uint64_t> marks, int64_t first, int64_t* positions);

/// Divides offsets within a tensor by a stride, and leaves the remainders in their place.
void divide_offsets(std::span<int64_t> offsets, int64_t stride, int64_t* quotients);

}  // namespace graphopt::cpu
