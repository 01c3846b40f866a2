#pragma once

#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// An implicit GEMM and the depthwise convolution that reads it, run band by band and panel by panel, so that
/// the intermediate tensor stays in the L2 cache. Neither may have a residual.
KernelPtr make_conv_depthwise(const Convolution& first, const Convolution& depthwise,
                              const KernelContext& context);

/// Whether the traffic saved outweighs recomputing the rows that neighbouring bands share.
bool conv_depthwise_pays(const Convolution& first, const Convolution& depthwise, Workers workers);

}  // namespace graphopt::cpu
