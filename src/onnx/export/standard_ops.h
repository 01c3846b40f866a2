#pragma once

#include <optional>

#include "ir/graph.h"
#include "onnx/export.h"

namespace graphopt::exporter {

/// Decomposes a node into ops that are nearer to those of `opset`, as a graph like ir::on_inputs_of() gives.
/// Nothing for a node that can be written as it is.
std::optional<ir::Graph> in_standard_ops(const ir::Node& node, int64_t opset);

}  // namespace graphopt::exporter
