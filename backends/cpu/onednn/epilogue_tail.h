#pragma once

#include <span>
#include <vector>

#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu::onednn {

/// oneDNN's activations, Min and Max turn NaN into a number. So in float32 it gets only the steps before the
/// first of those, and our own loop runs the rest. Removes that rest from `steps` and returns it.
std::vector<PointwiseStep> cut_tail(const Node& node, std::vector<PointwiseStep>& steps);

/// Runs `kernel`, and then the steps in place on its result.
KernelPtr with_tail(KernelPtr kernel, std::vector<PointwiseStep> steps, Workers workers);

}  // namespace graphopt::cpu::onednn
