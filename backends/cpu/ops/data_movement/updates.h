#pragma once

#include <cstddef>
#include <span>

#include "cpu/ops/common/tasks.h"
#include "ops/data_movement/indexing.h"

// How a scatter's updates meet what is in their places.

namespace graphopt::cpu {

/// Neighbouring slices of updates, each with the number of a slice of the result.
struct Updates {
  std::span<const size_t> places;
  const std::byte* from;
  std::byte* to;
  size_t slice_bytes;
  Share owned;  ///< Updates for other places are skipped.
};

/// It takes them in order, and computes in the element type.
using ApplyUpdates = void (*)(Updates updates);

/// Null if it cannot compute in the type.
ApplyUpdates updates_for(ops::Merge merge, ElementType type);

}  // namespace graphopt::cpu
