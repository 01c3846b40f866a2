#pragma once

#include <onnx/onnx_pb.h>

#include <string>

#include "ir/graph.h"

// Writes types, tensors and single nodes as ONNX messages.

namespace graphopt::exporter {

/// Thrown for a node that the opset cannot express.
struct Unfit : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Keeps the names that `proto` has for free dimensions, and all of its shape if the rank is unknown.
void write_type(const ir::Type& type, onnx::TypeProto& proto);

/// Type and shape, and the elements if they are strings.
void write_header(const Tensor& tensor, onnx::TensorProto& proto);

/// The op and its attributes, but not its bodies. Returns the inputs that remain inputs.
std::vector<ir::Value*> write_op(const ir::Node& node, int64_t opset, onnx::NodeProto& proto);

/// Checks a finished node with these inputs against its ONNX schema.
void check_node(const ir::Node& node, std::span<ir::Value* const> inputs, int64_t opset,
                const onnx::NodeProto& proto);

}  // namespace graphopt::exporter
