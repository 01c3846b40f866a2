#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

namespace graphopt::importer {

/// A node's name, or else that of its first output.
const std::string& display_name(const onnx::NodeProto& node);

/// The nodes' indices with every producer before its readers; a sorted graph keeps its order.
/// Refuses a cycle, naming the nodes on it.
std::vector<int> execution_order(const onnx::GraphProto& graph);

}  // namespace graphopt::importer
