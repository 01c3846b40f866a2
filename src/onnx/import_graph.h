#pragma once

#include <graphopt/options.h>
#include <onnx/onnx_pb.h>

#include "ir/graph.h"
#include "onnx/tensors.h"

namespace graphopt::importer {

/// Takes the weights out of `model`, and inlines every function.
ir::Graph import_graph(onnx::ModelProto& model, const DataFolder& folder, const SessionOptions& options);

}  // namespace graphopt::importer
