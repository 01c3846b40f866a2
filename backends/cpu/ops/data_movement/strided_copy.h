#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/small_vector.h"
#include "cpu/select/registry.h"

// Copies whose addresses are linear in their loops' counters on both sides, and so need no tables.

namespace graphopt::cpu {

struct CopyLoop {
  int64_t extent;
  int64_t from;  ///< The input's stride, which may be zero or negative.
  int64_t to;
};

using CopyLoops = SmallVector<CopyLoop, 8>;

/// A nest of loops, merged where possible and cut into tiles that fit the L1 cache.
class StridedCopy {
 public:
  /// The loops may come in any order, with strides in elements.
  StridedCopy(CopyLoops loops, size_t element_bytes);

  size_t tiles() const { return tiles_; }
  double microseconds() const;

  /// Copies the tiles from `begin` to `end`, unless the result already lies where it is read.
  void run(const std::byte* from, std::byte* to, size_t begin, size_t end) const;

 private:
  enum class Method : uint8_t { Rows, Units, Transposition };

  void choose_tiles(bool is_crossing);
  void copy_tile(const std::byte* from, std::byte* to, CopyLoop rows, CopyLoop columns) const;

  // All strides are in bytes.
  int64_t unit_;  // An element, or a few that are neighbours on both sides.
  CopyLoops outer_;
  CopyLoop rows_{};
  CopyLoop columns_{};
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  size_t tiles_ = 1;
  Method method_ = Method::Units;
};

/// Copies from a kernel's inputs to its outputs, as one phase.
class StridedCopies {
 public:
  /// An input or an output, and an offset into it in elements.
  struct Origin {
    size_t operand = 0;
    int64_t offset = 0;
  };

  explicit StridedCopies(size_t element_bytes) : element_bytes_(element_bytes) {}

  void add(Origin from, Origin to, CopyLoops loops);
  bool is_empty() const { return parts_.empty(); }
  Phase phase(int threads) &&;

 private:
  struct Part {
    Origin from;
    Origin to;
    StridedCopy copy;
    size_t end_tile;
  };

  size_t element_bytes_;
  SmallVector<Part, 1> parts_;
};

/// Copies the first input to the first output, unless they are the same memory.
Phase copy_phase(const Operands& operands, int threads);

/// Copies rows of units. The strides are in bytes.
void copy_units(const std::byte* from, std::byte* to, CopyLoop rows, CopyLoop columns, size_t unit_bytes);

/// As memcpy, but a few bytes take two overlapping moves in place of a call.
template <size_t kMove = 32>
[[gnu::always_inline]] inline void copy_bytes(const std::byte* from, std::byte* to, size_t bytes) {
  if (bytes > 2 * kMove) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= kMove) {
    std::memcpy(to, from, kMove);
    std::memcpy(to + (bytes - kMove), from + (bytes - kMove), kMove);
  } else if constexpr (kMove > 1) {
    copy_bytes<kMove / 2>(from, to, bytes);
  }
}

template <size_t kBytes>
void copy_bytes(const std::byte* from, std::byte* to, std::integral_constant<size_t, kBytes> /*bytes*/) {
  std::memcpy(to, from, kBytes);
}

/// Calls body(bytes), with a constant for the usual sizes, which turns a copy into a few moves.
template <size_t kBytes = 64, class Body>
void with_constant_size(size_t bytes, const Body& body) {
  if constexpr (kBytes == 0) {
    body(bytes);
  } else if (bytes == kBytes) {
    body(std::integral_constant<size_t, kBytes>());
  } else {
    with_constant_size<kBytes / 2>(bytes, body);
  }
}

}  // namespace graphopt::cpu
