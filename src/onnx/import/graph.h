#pragma once

#include <graphopt/options.h>
#include <onnx/onnx_pb.h>

#include "ir/graph.h"
#include "onnx/import/tensors.h"

namespace graphopt::importer {

/// Takes the weights out of `model`, and inlines every function. Leaves the metadata and the shell empty.
Model import_graph(onnx::ModelProto& model, const DataFolder& folder, const SessionOptions& options,
                   const IsFed& is_fed);

}  // namespace graphopt::importer
