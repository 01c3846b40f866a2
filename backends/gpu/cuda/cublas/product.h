#pragma once

#include <memory>
#include <vector>

#include "gpu/common/recipe.h"
#include "gpu/cuda/cublas/planner.h"

namespace graphopt::cuda::cublas {

/// For a MatMul or a Gemm and its epilogue. In this order, each kind by the rank that cuBLASLt's heuristics
/// give:
///   cublas:fused:N  cuBLASLt does it all
///   cublas:plain:N  cuBLASLt does the sums, and a generated kernel the rest
/// There is none where a factor repeats along some batch axes and not along others.
std::vector<gpu::Candidate> product_candidates(const ir::Node& node,
                                               const std::shared_ptr<const Planner>& planner);

}  // namespace graphopt::cuda::cublas
