#pragma once

#include <map>
#include <set>
#include <string>

#include "onnx/import/tensors.h"

namespace graphopt::importer {

/// Reads a model's initializers, in its graph and in its bodies, or takes the caller's in their place.
class Initializers {
 public:
  explicit Initializers(const std::map<std::string, Tensor>& replacements) : replacements_(replacements) {}

  /// The data of one that is replaced is not read, and so its file may be missing.
  Tensor take(const std::string& name, onnx::TensorProto& proto, const DataFolder& folder);
  Tensor take(const std::string& name, onnx::SparseTensorProto& proto, const DataFolder& folder);

  /// Refuses a replacement for which the model had no initializer.
  void require_all_replaced() const;

 private:
  /// An empty handle if there is none.
  Tensor replacement(const std::string& name, int32_t type, const Shape& shape);

  const std::map<std::string, Tensor>& replacements_;
  std::set<std::string> names_;  // Only if there are replacements.
};

/// What an input with this initializer takes: the declared type, unless the initializer itself is not of it.
ir::Type overridable_type(const onnx::TypeProto& declared, const ir::Type& initializer);

}  // namespace graphopt::importer
