#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

// A cache grows along an inner axis, so each run copies it. With that axis first, the new cache begins with
// the bytes of the old one, and can be computed where that lies.

namespace graphopt::compiler {

struct GrowingCache {
  size_t input;
  size_t output;
  size_t axis;

  /// Permutations to the form with that axis first, and back.
  ir::Ints to_front(size_t rank) const;
  ir::Ints from_front(size_t rank) const;
};

/// Nothing unless one node makes the output by appending to the input.
std::optional<GrowingCache> growing_cache(const ir::Graph& graph, size_t input, size_t output);

/// A copy that takes and gives these caches with their positions first.
ir::Graph with_positions_first(const ir::Graph& graph, std::span<const GrowingCache> caches);

}  // namespace graphopt::compiler
