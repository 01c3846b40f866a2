#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// The uint8 x int8 GEMM microkernel for AMX, which neither Highway nor the compiler can generate.

namespace graphopt::cpu::int8 {

/// Whether the processor has AMX, and the system and the instruction cap allow it.
bool has_amx();

/// Holds this thread's tile registers in one shape.
class AmxTiles {
 public:
  /// The rows of a tile, and the words in each.
  static constexpr size_t kLargest = 16;

  /// The size of the fewest equal tiles that cover a length.
  static size_t size_for(size_t length);

  AmxTiles(size_t rows, size_t words);
  ~AmxTiles();
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;

  /// Where a tile's first row lies, and where its sums go.
  struct Place {
    const std::byte* a;
    int32_t* sums;
  };

  /// As in gemm.h. A run is a whole number of tiles long.
  struct Operands {
    size_t row_step;
    std::span<const uint32_t> runs;
    size_t run_words;
    const int32_t* panel;
    size_t vectors;
    const int32_t* start;
  };

  /// Memory to prefetch, `lines` cache lines with each step through K.
  struct Ahead {
    uintptr_t next;
    uintptr_t end;
    size_t lines;
  };

  /// For one or two places.
  void multiply(std::span<const Place> places, const Operands& operands, Ahead& ahead) const;

  /// Runs the multiplier alone for a moment, and returns its multiply-adds.
  static size_t repeat_multiply_adds();

 private:
  size_t words_;
};

}  // namespace graphopt::cpu::int8
