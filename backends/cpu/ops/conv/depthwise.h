#pragma once

#include <memory>

#include "cpu/ops/conv/problem.h"
#include "cpu/select/algorithm.h"

namespace graphopt::cpu {

/// A depthwise convolution's weights as [vector][tap][lane]. The originals are small, and stay.
std::shared_ptr<const std::byte> pack_depthwise(const Convolution& convolution);

KernelPtr lower_depthwise(const Convolution& convolution, Schedule schedule);

}  // namespace graphopt::cpu
