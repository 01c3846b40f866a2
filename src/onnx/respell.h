#pragma once

#include <optional>

#include "ir/graph.h"
#include "onnx/export.h"

namespace graphopt::exporter {

/// What a node means, as ir::on_inputs_of() gives it, in ops that are nearer to those of `opset`. Nothing for
/// a node that is written as it stands.
std::optional<ir::Graph> respelled(const ir::Node& node, int64_t opset);

}  // namespace graphopt::exporter
