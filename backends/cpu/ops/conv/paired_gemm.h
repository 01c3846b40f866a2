#pragma once

#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// For a convolution that kPairedGemm makes an offer for, with parts as in make_implicit_gemm(). It gives
/// that kernel if the weights do not suit pairing. With free sizes, that one also takes the runs with few
/// rows.
KernelPtr make_paired_gemm(Convolution convolution, bool has_free_sizes, const KernelContext& context);

}  // namespace graphopt::cpu
