#pragma once

#include <span>
#include <vector>

#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/family.h"

namespace graphopt::cpu::onednn {

/// oneDNN's activations, minima and maxima turn NaN into a number. So in float32 it gets the steps before the
/// first of those, and our own loop takes the rest. This cuts off and returns that rest.
std::vector<PointwiseStep> cut_tail(const Node& node, std::vector<PointwiseStep>& steps);

/// The kernel, and then the steps in place on its result.
KernelPtr with_tail(KernelPtr kernel, const Node& node, std::vector<PointwiseStep> steps, Workers workers);

}  // namespace graphopt::cpu::onednn
