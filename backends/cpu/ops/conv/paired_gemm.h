#pragma once

#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// For a convolution that kPairedGemm or kStrassen makes an offer for, with parts as in make_implicit_gemm().
/// It gives that kernel if the weights do not suit pairing. With free sizes, a run with few rows takes a
/// simpler algorithm.
KernelPtr make_paired_gemm(Convolution convolution, bool uses_strassen, bool has_free_sizes,
                           const KernelContext& context);

}  // namespace graphopt::cpu
