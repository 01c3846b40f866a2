#pragma once

#include <onnx/onnx_pb.h>

#include <set>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace graphopt::exporter {

/// What a written graph still needs of the model around it.
struct Needs {
  std::vector<Tensor> weights;  ///< One for each initializer, whose data is not written yet.
  std::set<std::string> domains;
  size_t nodes = 0;
};

/// `proto` holds the model's own declarations of its inputs and outputs, and nothing else. Throws Unfit.
Needs write_graph(const ir::Graph& graph, int64_t opset, onnx::GraphProto& proto);

}  // namespace graphopt::exporter
