#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/small_vector.h"
#include "cpu/select/registry.h"

// The index maps of data movement ops in closed form. Unlike an ops::IndexMap they list only the positions
// that follow no rule, and their sizes may be symbolic.

namespace graphopt::cpu {

/// One loop over a result. Between its margins it reads the input's `axis` from `first` on, in equal steps.
struct AxisMap {
  size_t axis;  ///< The input's rank for the channels within a block, and for an axis that the input lacks.
  ir::Dim extent;
  ir::Dim first = 0;
  int64_t step = 1;

  /// Whether the symbolic facts leave `first` and the margins open. The step is then 0, unless it is known.
  bool is_open = false;

  int64_t before = 0;
  int64_t after = 0;

  /// What the positions of both margins read. Empty if they take the fill value.
  ir::Ints listed;

  bool is_affine() const { return !is_open && before == 0 && after == 0; }
};

/// Outermost first, over a dense result. An axis that repeats takes two loops.
using AxisMaps = SmallVector<AxisMap, 6>;

/// Whether it is a Transpose, Slice, Split, Expand, Tile or Pad, a Gather with constant indices, or a nearest
/// Resize.
bool has_axis_maps(const Node& node);

/// Calls visit(output, maps) for each output of such a node. Nothing is open if the operands are a run's.
void for_each_output_map(const Operands& operands, absl::FunctionRef<void(size_t, AxisMaps&)> visit);

/// Turns the loops over a plain result into those over one in the input's layout. Fails unless each axis
/// provably keeps its place, and blocks stay whole.
[[nodiscard]] bool lay_out(AxisMaps& maps, size_t rank, Layout layout);

}  // namespace graphopt::cpu
