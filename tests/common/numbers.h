#pragma once

#include <cmath>
#include <string>

#include "common/graphs.h"

namespace graphopt::test {

inline constexpr double kWildValues[] = {NAN, INFINITY, -INFINITY, 1e9, -9999};

/// Seeded inputs, with `value` a little past the middle of the one at this place.
NamedTensors inputs_with(const ir::Graph& graph, double value, size_t input = 0);

/// As disagreement(), but any few neighbours must agree too, and NaN may stand where the reference has it.
std::string local_disagreement(const runtime::Program& program, const ir::Graph& graph,
                               const NamedTensors& inputs);

}  // namespace graphopt::test
