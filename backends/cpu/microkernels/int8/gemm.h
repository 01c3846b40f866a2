#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

// The matrix product under all our integer convolutions. No product and no sum in it saturates.

namespace graphopt::cpu::integer {

/// What a 32-bit word of each factor holds.
enum class Dot : uint8_t {
  Quads,  ///< Four unsigned bytes on the left, and four signed ones on the right. It needs VNNI.
  Pairs,  ///< Two 16-bit numbers.
  /// For a depthwise convolution: each lane has a byte of its own on the left, and one 16-bit number on the
  /// right.
  Channels,
};

inline constexpr size_t kWordBytes = 4;
inline constexpr size_t kWidestPanel = 64;

/// What the chosen instruction set's kernel is built around.
struct Units {
  size_t lanes;
  size_t sums;
  size_t panel_vectors;
  bool has_vnni;

  constexpr size_t tile_rows(size_t vectors) const { return std::min<size_t>(8, sums / vectors); }
};
Units units();

/// Row i consists of runs of words, each of which begins at data + rows[i] + runs[j].
struct Left {
  const std::byte* data;
  std::span<const uint32_t> rows;
  std::span<const uint32_t> runs;
  size_t run_words;
};

struct Product {
  Dot dot;
  Left left;

  /// For each word of a row, `vectors` aligned vectors.
  const int32_t* panel;
  size_t vectors;

  /// What each row of sums begins with, and where the rows go, one after the other.
  const int32_t* start;
  int32_t* sums;

  /// What follows the panel is prefetched evenly over this many rows, of which some may be done already.
  size_t all_rows;
  size_t rows_done = 0;
};

void multiply(const Product& product);

/// Runs the fastest exact instructions alone for a moment, and returns their multiply-adds.
size_t repeat_multiply_adds();

}  // namespace graphopt::cpu::integer
