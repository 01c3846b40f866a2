#pragma once

#include <graphopt/session.h>
#include <onnx/defs/parser.h>

#include <fstream>
#include <stdexcept>
#include <string>

#include "base/format.h"

namespace graphopt::test {

/// `graph` is in ONNX's own text form, from its inputs on.
inline onnx::ModelProto onnx_model(const std::string& graph, int opset = 21) {
  const std::string source = text(R"(<ir_version: 10, opset_import: ["": {}]> model {})", opset, graph);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, source.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  return model;
}

inline onnx::TensorProto& add_initializer(onnx::ModelProto& model, const std::string& name,
                                          const Tensor& tensor) {
  onnx::TensorProto& proto = *model.mutable_graph()->add_initializer();
  proto.set_name(name);
  proto.set_data_type(static_cast<int32_t>(tensor.type()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(tensor.raw_data(), tensor.byte_size());
  return proto;
}

/// Makes it external data, in a file of its own.
inline void move_outside(onnx::TensorProto& proto, const std::string& folder, const std::string& file) {
  std::ofstream(folder + "/" + file) << proto.raw_data();
  proto.clear_raw_data();
  proto.set_data_location(onnx::TensorProto::EXTERNAL);
  proto.add_external_data()->set_key("location");
  proto.mutable_external_data(0)->set_value(file);
}

inline Session load(const std::string& bytes, const SessionOptions& options = {}) {
  return Session::from_memory(bytes.data(), bytes.size(), options);
}

inline Session load(const onnx::ModelProto& model, const SessionOptions& options = {}) {
  return load(model.SerializeAsString(), options);
}

}  // namespace graphopt::test
