#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

// The int8 GEMM microkernel. Neither its products nor its sums saturate.

namespace graphopt::cpu::int8 {

/// The dot-product instruction, which decides what a 32-bit word of A and of B holds.
enum class Dot : uint8_t {
  Vnni,     ///< Four uint8 in A and four int8 in B. Where it is emulated, it suits only a single row.
  Pmaddwd,  ///< Two int16 in each.
  /// Each lane has its own uint8 in A, and one int16 in B.
  Depthwise,
  /// As Vnni, but with sums of 16 bits, which are widened after each WordGroup. A row of A is one run.
  Pmaddubsw,
};

/// Neighbouring words of a row whose products cannot overflow 16 bits, whatever A holds.
struct WordGroup {
  uint16_t first;
  uint16_t words;  ///< 0 for a word in which even one pair of products could.
};

inline constexpr size_t kWordBytes = 4;
inline constexpr size_t kWidestPanel = 64;

/// The register tile of the microkernel for this processor.
struct Registers {
  size_t lanes;
  size_t sums;
  size_t panel_vectors;
  bool has_vnni;
  bool has_pmaddubsw = false;

  constexpr size_t tile_rows(size_t vectors) const { return std::min<size_t>(8, sums / vectors); }
};
Registers registers();

/// Row i consists of runs of words, each of which begins at data + rows[i] + runs[j].
struct MatrixA {
  const std::byte* data;
  std::span<const uint32_t> rows;
  std::span<const uint32_t> runs;
  size_t run_words;
};

struct GemmArgs {
  Dot dot;
  MatrixA a;

  /// For each word of a row, `vectors` aligned vectors.
  const int32_t* panel;
  size_t vectors;

  /// What each row of sums begins with, and where the rows go, one after the other.
  const int32_t* start;
  int32_t* sums;

  /// What follows the panel is prefetched evenly over this many rows, of which some may be done already.
  size_t all_rows;
  size_t rows_done = 0;

  /// For Pmaddubsw. The panel's words are in their order, and those with no words come last.
  const WordGroup* groups = nullptr;

  /// For the others: from one row of sums to the next, if there are gaps.
  size_t sums_step = 0;
};

void multiply(const GemmArgs& args);

/// Runs the fastest exact instructions alone for a moment, and returns their multiply-adds.
size_t repeat_multiply_adds();

}  // namespace graphopt::cpu::int8
