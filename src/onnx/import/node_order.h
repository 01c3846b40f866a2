#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

namespace graphopt::importer {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// A node's name, or else that of its first output.
const std::string& display_name(const onnx::NodeProto& node);

/// The names that the node's graphs read from outside, in the order of their first readers.
std::vector<std::string> captured_names(const onnx::NodeProto& node);

/// The nodes' indices with every producer before its readers; a sorted graph keeps its order.
/// Refuses a cycle, naming the nodes on it.
std::vector<int> execution_order(const Nodes& nodes);

}  // namespace graphopt::importer
