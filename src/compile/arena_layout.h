#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace graphopt::compiler {

/// Memory that is needed from one step to another, both included.
struct Lifetime {
  size_t bytes;
  size_t first_step;
  size_t last_step;
};

struct ArenaLayout {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// Greedy by size with best fit: places the largest first, each in the tightest gap among those that live at
/// the same time. While that wastes more than 2%, it tries again with a higher priority for those placed too
/// high. Where hundreds live at once, it places them in the order of the steps instead, in n log n time.
ArenaLayout pack_arena(std::span<const Lifetime> lifetimes);

/// The most that is in use during one step.
size_t most_live_bytes(std::span<const Lifetime> lifetimes);

/// Places them one after the other.
ArenaLayout stack_arena(std::span<const Lifetime> lifetimes);

}  // namespace graphopt::compiler
