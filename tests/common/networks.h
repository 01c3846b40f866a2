#pragma once

#include <string_view>

#include "ir/graph.h"

namespace graphopt::test {

/// The text graph models/graphs/NAME.txt with seeded weights, taking images of this shape.
ir::Graph load_network(std::string_view name, const ir::Dims& image);

/// Runs the network once, and sets each layer's weights or statistics so that its results stay near unit
/// size. Without that a deep network forgets its input.
void calibrate(ir::Graph& network, const Tensor& images);

}  // namespace graphopt::test
