#pragma once

#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

enum class Prepacking : uint8_t {
  Now,
  OnFirstRun,  ///< For a fallback, which may never run.
};

// These take a convolution that suits_implicit_gemm().

/// If it has parts, each goes to its own output, and it must have neither a residual nor PRelu slopes.
KernelPtr make_implicit_gemm(const Convolution& convolution, const KernelContext& context,
                             Prepacking prepacking = Prepacking::Now);

/// The convolution of the node's input `image` times its input `gate`, which has one factor for each channel
/// of each image. The factors scale a copy of each panel, so the image is not rewritten.
KernelPtr make_gated_implicit_gemm(const Convolution& convolution, size_t image, size_t gate,
                                   const KernelContext& context);

}  // namespace graphopt::cpu
