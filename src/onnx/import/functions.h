#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <span>
#include <string>
#include <tuple>

#include "ir/graph.h"

// Ops that are defined by other ops: a model's own functions, and those in ONNX's operator schemas.

namespace graphopt::importer {

/// Versions by canonical domain.
using Opsets = std::map<std::string, int64_t>;

/// `outer` gives those that the list leaves out. Refuses a default opset that we do not know.
Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& list,
                   Opsets outer = {});

class LocalFunctions {
 public:
  explicit LocalFunctions(const onnx::ModelProto& model);

  /// Null if the node calls none, or if an op of that name takes precedence.
  const onnx::FunctionProto* find(const onnx::NodeProto& call) const;

 private:
  std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto*> by_name_;
};

/// Refuses an op of an opset before the oldest that we read, unless it was the same then.
void check_version(const onnx::NodeProto& node, const Opsets& opsets);

bool has_schema_function(const onnx::NodeProto& call, const Opsets& opsets);

/// The body that ONNX gives the op for these inputs.
onnx::FunctionProto schema_function(const onnx::NodeProto& call, const Opsets& opsets,
                                    std::span<ir::Value* const> inputs);

/// Puts the call's attributes, or the function's defaults, in the place of each reference to one.
void bind_attributes(onnx::FunctionProto& function, const onnx::NodeProto& call);

}  // namespace graphopt::importer
