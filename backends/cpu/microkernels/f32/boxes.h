#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The microkernels of NonMaxSuppression.

namespace graphopt::cpu::boxes {

inline constexpr size_t kBlock = 16;

/// The low and the high corner, and the area.
using Box = std::array<float, 5>;

/// Boxes as a row for each of their numbers. Unused ones are zero.
using Block = std::array<std::array<float, kBlock>, std::tuple_size_v<Box>>;

/// Whether its intersection over union with any of them is above the limit, which must not be negative. It
/// rounds as the reference kernel does.
bool overlaps_any(const Box& box, const Block* blocks, size_t count, float limit);

/// Lists the indices of the scores above the limit, and returns how many. It may write kBlock more.
size_t find_above(const float* scores, uint32_t count, float limit, uint32_t* indices);

}  // namespace graphopt::cpu::boxes
