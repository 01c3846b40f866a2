#pragma once

#include <memory>

#include "cpu/ops/common/tiled_op.h"
#include "cpu/ops/conv/problem.h"

namespace graphopt::cpu {

// These take a convolution that is_depthwise().
KernelPtr make_depthwise(const Convolution& convolution, const KernelContext& context);
std::unique_ptr<Tileable> tileable_depthwise(const Convolution& convolution);

}  // namespace graphopt::cpu
