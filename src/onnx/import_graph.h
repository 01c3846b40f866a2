#pragma once

#include <onnx/onnx_pb.h>

#include "ir/graph.h"
#include "onnx/tensors.h"

namespace graphopt::importer {

inline bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

/// Lists every op that graphopt lacks in one error.
void refuse_unsupported_ops(const onnx::GraphProto& proto);

/// Takes the weights out of `proto`.
ir::Graph import_graph(onnx::GraphProto& proto, int64_t opset, const DataFolder& folder);

}  // namespace graphopt::importer
