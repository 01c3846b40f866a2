#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "cpu/microkernels/formula/rows.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/select/registry.h"

// How elementwise kernels read operands that broadcast to the result, in any layout.

namespace graphopt::cpu {

/// Whether an elementwise kernel should read windows in place. Short rows are quicker to copy together first.
bool gains_from_strides(const ir::Type& result);

/// For a kernel that reads these inputs element by element.
std::optional<LayoutOffer> offer_broadcasting(const Node& node, Layout region,
                                              std::span<const size_t> inputs);

/// How far a plain operand moves along each physical axis of the result.
PerAxis plain_strides_within(std::span<const int64_t> extents, std::span<const int64_t> own_strides,
                             const ir::Type& result);

/// The same for an input in the layout that offer_broadcasting() gave it.
PerAxis input_strides_within(const Operands& operands, size_t input);

/// Whether the rows would not fill a vector, so that they are better joined.
inline bool has_short_rows(const LoopNest& nest) {
  constexpr size_t kShortestRow = 8;
  return nest.columns() < kShortestRow;
}

/// An operand's elements for `count` results from `position` on, as one row. They are copied to `buffer`
/// unless they lie in order or are all one.
ElementRows joined_rows(const LoopNest& nest, size_t operand, const std::byte* data, size_t bytes,
                        size_t position, size_t count, std::byte* buffer);

/// Calls body(position, rows, width) on tiles of up to `most` elements, which cover those from `position` to
/// `end`. A tile is whole rows, or part of one.
template <class Body>
void for_each_tile(const LoopNest& nest, size_t position, size_t end, size_t most, const Body& body) {
  const size_t columns = nest.columns();
  while (position < end) {
    const size_t room = std::min(end - position, most);
    const size_t width = std::min(room, columns - position % columns);
    const size_t rows =
        width < columns ? 1 : std::min(room / columns, nest.rows() - position / columns % nest.rows());
    body(position, rows, width);
    position += rows * width;
  }
}

}  // namespace graphopt::cpu
