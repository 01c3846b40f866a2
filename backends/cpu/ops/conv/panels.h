#pragma once

#include <cstddef>
#include <vector>

#include "cpu/ops/conv/problem.h"

namespace graphopt::cpu {

/// Summed in one run, more terms could pass the error bound.
inline constexpr size_t kLongestSum = size_t{1} << 17;

/// Neighbouring filters that the matrix product takes together.
struct Panel {
  size_t first_filter;
  size_t vectors;

  /// Those of all groups that have a filter in it. For another group's channel, a filter gets zeros.
  ChannelRange channels;
  size_t part = 0;
};

/// All filters, in panels of nearly equal width that mix groups only within a vector, and parts never.
std::vector<Panel> cut_into_panels(const Convolution& convolution);

/// The columns of a left factor, for gemm::Left.
struct Columns {
  std::vector<uint32_t> offsets;
  bool is_chunked = false;

  /// From the offset of every single column.
  explicit Columns(std::vector<uint32_t> singles);

  static Columns in_a_row(size_t first, size_t count);

  size_t per_offset() const;

 private:
  Columns() = default;
};

/// The slots of a product with one panel.
double product_slots(size_t rows, size_t vectors, size_t depth);

}  // namespace graphopt::cpu
