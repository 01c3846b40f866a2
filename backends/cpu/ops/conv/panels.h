#pragma once

#include <cstddef>
#include <vector>

#include "cpu/ops/conv/problem.h"

namespace graphopt::cpu {

/// A single accumulator over more terms than this could exceed the error bound.
inline constexpr size_t kLongestSum = size_t{1} << 17;

/// Neighbouring filters that form one panel of B.
struct Panel {
  size_t first_filter;
  size_t vectors;

  /// The input channels of all groups that have a filter in the panel. For another group's channel, a filter
  /// gets zeros.
  ChannelRange channels;
  size_t part = 0;
};

/// Splits the filters into panels of nearly equal width. A panel mixes groups only within a vector, and never
/// spans two parts. Where each of many threads can have whole panels, all get equally many.
std::vector<Panel> cut_into_panels(const Convolution& convolution, size_t threads = 1);

/// The column offsets of A, for gemm::MatrixA.
struct Columns {
  std::vector<uint32_t> offsets;
  bool is_chunked = false;

  /// From the offset of every single column.
  explicit Columns(std::vector<uint32_t> singles);

  static Columns in_a_row(size_t first, size_t count);

  size_t per_offset() const;

 private:
  friend class ColumnPattern;

  Columns() = default;
};

/// Column offsets for any height and width of the tensor that A lies in.
class ColumnPattern {
 public:
  /// A column lies so many planes, rows and floats from the start of its row of A.
  struct Place {
    uint32_t plane;
    uint32_t row;
    uint32_t offset;
  };

  /// From the place of every single column.
  explicit ColumnPattern(std::vector<Place> singles);

  Columns with_steps(size_t plane_step, size_t row_step) const;

 private:
  std::vector<Place> places_;
  bool is_chunked_;
};

/// The FMA cycles of a GEMM with one panel.
double gemm_fma_cycles(size_t rows, size_t vectors, size_t depth);

}  // namespace graphopt::cpu
