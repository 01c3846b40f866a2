#pragma once

#include <cstddef>

#include "cpu/microkernels/common/geometry.h"

// Finds NaN, infinities and outliers, for the kernels that need a fallback for them.

namespace graphopt::cpu {

bool are_finite(const float* x, size_t count);

/// Writes a limit for each channel of the input: `factor` times the magnitude of the quietest of some places
/// in its group. A place that is all zero has no scale of its own, and counts as 1. `limits` and `scratch`
/// hold whole vectors.
void find_limits(const ConvShape& sizes, const float* input, float factor, float* limits, float* scratch);

/// Whether no element of some pixels of one vector of channels is NaN, or larger than its channel's limit.
bool is_within_limits(const float* first, size_t pixels, size_t pixel_step, size_t lanes,
                      const float* limits);

}  // namespace graphopt::cpu
