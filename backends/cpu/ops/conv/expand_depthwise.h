#pragma once

#include "cpu/ops/conv/problem.h"
#include "cpu/select/algorithm.h"

namespace graphopt::cpu {

/// A lowered convolution and the depthwise one that reads it, band by band and panel by panel, so that the
/// tensor between them never leaves a core's cache. Neither has an addend.
KernelPtr lower_expansion(const Convolution& first, const Convolution& depthwise, Schedule schedule);

/// Whether that saves more than it costs to compute the rows twice that two bands share.
bool expansion_pays(const Convolution& first, const Convolution& depthwise, Workers workers);

}  // namespace graphopt::cpu
