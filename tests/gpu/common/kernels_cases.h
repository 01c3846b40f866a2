#pragma once

#include <string>
#include <vector>

#include "common/dice.h"
#include "common/graphs.h"

// Seeded nodes for the tests of kernels. Each is a call in the text form, in which `?float32[2,3]` is an
// input of the run with seeded elements, and `?float32[2]{1,inf}` one with those given. A number in front of
// it, as in `2:Split(...)`, counts the outputs.
//
// A GPU compiles a kernel for each, so there are few. --gtest_random_seed=N draws others.

namespace graphopt::test {

using Calls = std::vector<std::string>;

/// A graph with one node for each call, all of whose results are outputs.
struct Batch {
  explicit Batch(const Calls& calls);

  ir::Graph graph;
  NamedTensors inputs;
};

class ShapeDice : public Dice {
 public:
  /// Dice with different `stream` draw differently.
  explicit ShapeDice(uint32_t stream);

  /// [batch, channels, spatial...], with channels that are as often a multiple of four as not.
  Shape image(size_t rank = 4);

  /// A shape that broadcasts to this one.
  Shape within(Shape shape);
};

// These only move elements.
Calls data_movements(ShapeDice& dice);
Calls joins_and_splits(ShapeDice& dice);

Calls broadcasts(ShapeDice& dice);
Calls windows(ShapeDice& dice);
Calls interpolations(ShapeDice& dice);
Calls reductions(ShapeDice& dice);
Calls normalizations(ShapeDice& dice);
Calls convolutions(ShapeDice& dice);
Calls matmuls(ShapeDice& dice);
Calls block_weights(ShapeDice& dice);

}  // namespace graphopt::test
