#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Products of unsigned and signed bytes on AMX, which neither Highway nor the compiler knows how to use.

namespace graphopt::cpu::integer {

/// Whether the processor has AMX, and the system and the instruction cap allow it.
bool has_tiles();

/// Holds this thread's tile registers in one shape.
class Tiles {
 public:
  /// The rows of a tile, and the words in each.
  static constexpr size_t kLargest = 16;

  /// The size of the fewest equal tiles that cover a length.
  static size_t size_for(size_t length);

  Tiles(size_t rows, size_t words);
  ~Tiles();
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;

  /// Where a tile's first row lies, and where its sums go.
  struct Place {
    const std::byte* left;
    int32_t* sums;
  };

  /// As in integer_gemm.h. A run is a whole number of tiles long.
  struct Factors {
    size_t row_step;
    std::span<const uint32_t> runs;
    size_t run_words;
    const int32_t* panel;
    size_t vectors;
    const int32_t* start;
  };

  /// Memory that is fetched along the way, so many lines with each step through the depth.
  struct Ahead {
    uintptr_t next;
    uintptr_t end;
    size_t lines;
  };

  /// For one or two places.
  void multiply(std::span<const Place> places, const Factors& factors, Ahead& ahead) const;

  /// Runs the multiplier alone for a moment, and returns its multiply-adds.
  static size_t repeat_multiply_adds();

 private:
  size_t words_;
};

}  // namespace graphopt::cpu::integer
