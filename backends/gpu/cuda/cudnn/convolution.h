#pragma once

#include <vector>

#include "gpu/common/launch.h"
#include "gpu/cuda/cudnn/planner.h"

namespace graphopt::cuda::cudnn {

/// For a Conv and its epilogue. In this order, each kind by the rank that cuDNN's heuristics give its plan:
///   cudnn:fused:N     a precompiled engine does it all
///   cudnn:plain:N     a precompiled engine does the sums, and a generated kernel the rest
///   cudnn:compiled:N  cuDNN compiles one kernel for it all
std::vector<gpu::Candidate> convolution_candidates(const ir::Node& node, Planner& planner);

}  // namespace graphopt::cuda::cudnn
