#pragma once

#include <string>
#include <vector>

#include "passes/pass.h"

// The quantize stage turns the QDQ, QOperator and dynamic forms of a quantized model into int8 ops.

namespace graphopt::passes {

void remove_double_pairs(PassRun& run);
void fuse_integer_rescaling(PassRun& run);
void fuse_dynamic_quantization(PassRun& run);
void fuse_quantized(PassRun& run);
void dequantize_float_weights(PassRun& run);

void keep_weights_narrow(PassRun& run);

bool has_quantized_ops(const ir::Graph& graph);

/// Whether each result is an element of the first input, so that the node can run on quantized values.
bool only_picks(const ir::Node& node);

/// What an optimized graph still computes in floating point. Empty if nothing in it is quantized.
std::vector<FloatNode> nodes_in_float(const ir::Graph& graph, const std::vector<PassReport>& reports);

/// Warnings about an imported graph's quantization.
std::vector<std::string> quantization_warnings(const ir::Graph& graph, const SessionOptions& options,
                                               const target::Backend& backend);

}  // namespace graphopt::passes
