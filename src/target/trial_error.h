#pragma once

#include <span>

namespace graphopt::target {

/// The relative L2 error of a candidate that is being timed; at most 1. `floor` is added to the squared norm.
/// Infinities and NaN that both have, as from a mask, do not count.
double trial_error(std::span<const double> actual, std::span<const double> expected, double floor);

}  // namespace graphopt::target
