#pragma once

#include <optional>

#include "ops/definition.h"

namespace graphopt::ops {

/// An op that draws numbers. After its own inputs come the counters of the loops around it. With a seed, the
/// numbers follow from that and the counters alone: they are new in each iteration, and the same in each run.
struct RandomOp : ir::Op {
  std::optional<float> seed;

  size_t first_counter() const { return signature().inputs.size() - 1; }
};

}  // namespace graphopt::ops
