#pragma once

#include <memory>

#include "cpu/ops/conv/problem.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu {

/// A depthwise convolution's weights as [vector][tap][lane]. The originals are small, and stay.
std::shared_ptr<const std::byte> prepack_depthwise(const Convolution& convolution);

KernelPtr make_depthwise(const Convolution& convolution, const KernelContext& context);

}  // namespace graphopt::cpu
