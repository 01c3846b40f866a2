#pragma once

#include <optional>
#include <vector>

#include "cpu/onednn/kernel.h"
#include "cpu/pointwise.h"

namespace graphopt::cpu::onednn {

/// The node's epilogue, if oneDNN has fast code for it: each operand has the result's shape, or varies along
/// `channel_axis` alone, and none comes before the running result.
std::optional<std::vector<PointwiseStep>> fast_epilogue(const Node& node, size_t channel_axis);

/// Appends the steps to `chain`, and their operands to `arguments`.
void append_post_ops(const Node& node, const std::vector<PointwiseStep>& steps, dnnl::post_ops& chain,
                     std::vector<Argument>& arguments);

}  // namespace graphopt::cpu::onednn
