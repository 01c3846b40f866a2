#pragma once

#include <graphopt/session.h>
#include <onnx/defs/parser.h>

#include <stdexcept>
#include <string>

#include "support/format.h"

namespace graphopt::test {

/// `graph` is in ONNX's own text form, from its inputs on.
inline onnx::ModelProto onnx_model(const std::string& graph, int opset = 21) {
  const std::string source = text(R"(<ir_version: 10, opset_import: ["": {}]> model {})", opset, graph);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, source.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  return model;
}

inline Session load(const std::string& bytes, const SessionOptions& options = {}) {
  return Session::from_memory(bytes.data(), bytes.size(), options);
}

inline Session load(const onnx::ModelProto& model, const SessionOptions& options = {}) {
  return load(model.SerializeAsString(), options);
}

}  // namespace graphopt::test
