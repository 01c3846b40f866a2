#pragma once

#include <string_view>

#include "ir/graph.h"

namespace graphopt::test {

/// The text graph models/graphs/NAME.txt, taking images of this shape. Its weights are seeded, and calibrated
/// so that each layer's results stay near unit size; without that a deep network forgets its input.
ir::Graph load_network(std::string_view name, const ir::Dims& image);

}  // namespace graphopt::test
