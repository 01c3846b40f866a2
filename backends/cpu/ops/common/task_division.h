#pragma once

#include <algorithm>
#include <cstddef>

#include "base/rounding.h"
#include "cpu/select/cost_model.h"

// What the convolution and pooling kernels share in sizing their tasks.

namespace graphopt::cpu {

/// Up to this many threads are kept busy by whole rows and register tiles. More need finer parts.
inline constexpr size_t kFewThreads = 2;

/// The floats of one operand that stay in the L2 cache beside two others.
inline size_t cache_block_floats(double block_scale) {
  return 1 + static_cast<size_t>(block_scale * product_of(processor().l2_bytes) / sizeof(float) / 3);
}

/// Equal items that are to be cut into parts, each of which is some tasks.
struct Division {
  size_t items;
  size_t fewest_parts;
  size_t tasks_per_part;
  size_t overhead = 0;  ///< What a task costs besides its items, in items.

  /// The number of parts with which the last thread ends soonest.
  size_t balanced_parts(size_t threads) const {
    const auto time = [&](size_t parts) {
      return divide_up(parts * tasks_per_part, threads) * (divide_up(items, parts) + overhead);
    };
    size_t best = fewest_parts;
    size_t least = time(best);
    for (size_t parts = best + 1; parts < std::min(fewest_parts + threads, items + 1); ++parts) {
      if (const size_t own = time(parts); own < least) {
        best = parts;
        least = own;
      }
    }
    return best;
  }
};

}  // namespace graphopt::cpu
