#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/onednn/kernel.h"
#include "cpu/ops/elementwise/pointwise.h"

namespace graphopt::cpu::onednn {

/// The node's epilogue, if oneDNN has fast code for it: each operand has the result's shape, or varies along
/// `channel_axis` alone, and none comes before the running result.
std::optional<std::vector<PointwiseStep>> fast_epilogue(const Node& node, std::optional<size_t> channel_axis);

/// Appends the steps to `chain`, and their operands to `arguments`, for a primitive whose result has `rank`.
void append_post_ops(const Node& node, std::span<const PointwiseStep> steps, size_t rank,
                     dnnl::post_ops& post_ops, std::vector<Argument>& arguments);

/// Appends a primitive that applies the steps, of which the first is binary, to the kernel's output.
void append_in_place(const Node& node, std::span<const PointwiseStep> steps, Workers workers,
                     PrimitiveKernel& kernel);

}  // namespace graphopt::cpu::onednn
