#pragma once

#include <graphopt/selection.h>

#include <cstddef>
#include <vector>

namespace graphopt::tools {

inline constexpr size_t kFewestSamples = 4;

/// Student's t within which, on either side of zero, lies the share `confidence`.
double student_t(size_t freedom, double confidence);

/// The mean without about a fifth at either end, which a burst of noise cannot move, with Tukey and
/// McLaughlin's interval. It needs kFewestSamples.
Estimate trimmed_mean(std::vector<double> samples, double confidence);

}  // namespace graphopt::tools
