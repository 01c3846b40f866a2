#pragma once

#include <span>

#include "ops/generator/random_stream.h"

namespace graphopt::ops {

/// Standard normal numbers, by the ziggurat method of Marsaglia and Tsang. An element's first word gives 24
/// bits, and a second one 32 more.
void draw_normal(const Draws& draws, std::span<double> values);

}  // namespace graphopt::ops
