#pragma once

#include <graphopt/tensor.h>

#include <random>
#include <span>

#include "ir/type.h"

// What the tuners of all backends feed a candidate, and how they judge its result.

namespace graphopt::target {

/// A plain tensor of random elements that the type's storage holds exactly.
Tensor trial_input(const ir::Type& type, std::mt19937& random);

/// The relative L2 error; at most 1. `floor` is added to the squared norm.
/// Infinities and NaN that both have, as from a mask, do not count.
double trial_error(std::span<const double> actual, std::span<const double> expected, double floor);

}  // namespace graphopt::target
