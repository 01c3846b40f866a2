#pragma once

#include "cpu/ops/conv/problem.h"
#include "cpu/select/algorithm.h"

namespace graphopt::cpu {

// For a convolution that lowerable() gave.
KernelPtr lower_whole(const Convolution& convolution, Schedule schedule);
size_t lowered_scratch_bytes(const Convolution& convolution, Schedule schedule);

/// The lowered convolution of the node's input `image` times its input `gate`, which has one factor for each
/// channel of each image. The factors go into a copy of each panel, so the image is not touched.
KernelPtr lower_gated(const Convolution& convolution, size_t image, size_t gate, Schedule schedule);

/// A product with an output for each of its parts. It has neither an addend nor slopes.
KernelPtr lower_in_parts(const Convolution& product, Schedule schedule);

}  // namespace graphopt::cpu
