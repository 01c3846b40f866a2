#pragma once

#include <span>

#include "tools/quantize/coverage.h"

// Copies of a float graph with QuantizeLinear and DequantizeLinear in them.

namespace graphopt::tools {

/// Covered nodes read rounded tensors and weights; all others, and the outputs, read what they did.
ir::Graph with_qdq(const ir::Graph& graph, const Coverage& coverage, const QuantParamMap& params,
                   bool per_channel);

/// Has two outputs for each of the layers: its result from a rounded input and weights, and its true one.
ir::Graph with_layer_comparisons(const ir::Graph& graph, std::span<const ir::Node* const> layers,
                                 const QuantParamMap& params, bool per_channel);

/// Has these values as its outputs.
ir::Graph with_outputs(const ir::Graph& graph, std::span<const ir::Value* const> values);

}  // namespace graphopt::tools
