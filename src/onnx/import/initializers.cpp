#include "onnx/import/initializers.h"

#include "base/fail.h"
#include "base/spelling.h"
#include "onnx/import/attributes.h"
#include "tensor/elements.h"

namespace graphopt::importer {

Tensor Initializers::replacement(const std::string& name, int32_t type, const Shape& shape) {
  if (replacements_.empty()) return {};
  names_.insert(name);
  const auto found = replacements_.find(name);
  if (found == replacements_.end()) return {};
  const Tensor& given = found->second;
  if (given.type() != checked_element_type(type) || given.shape() != shape) {
    fail(ErrorCode::InvalidArgument, "it is {}{}, but the tensor that is to replace it is {}{}",
         checked_element_type(type), shape, given.type(), given.shape());
  }
  return given.clone();
}

Tensor Initializers::take(const std::string& name, onnx::TensorProto& proto, const DataFolder& folder) {
  const Tensor given = replacement(name, proto.data_type(), {proto.dims().begin(), proto.dims().end()});
  return given ? given : take_tensor(proto, folder);
}

Tensor Initializers::take(const std::string& name, onnx::SparseTensorProto& proto, const DataFolder& folder) {
  const Tensor given =
      replacement(name, proto.values().data_type(), {proto.dims().begin(), proto.dims().end()});
  return given ? given : take_tensor(proto, folder);
}

void Initializers::require_all_replaced() const {
  for (const auto& [name, tensor] : replacements_) {
    if (names_.contains(name)) continue;
    const std::vector<std::string> names(names_.begin(), names_.end());
    fail(ErrorCode::InvalidArgument, "it has no initializer {} to replace{}", quote(name),
         names.empty() ? "" : text("; did you mean {}?", quote(nearest(name, names))));
  }
}

ir::Type overridable_type(const onnx::TypeProto& declared, const ir::Type& initializer) {
  try {
    const ir::Type type = import_type(declared);
    return type.is_tensor() && !type.contradicts(initializer) ? type : initializer;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::OutOfMemory) throw;
    return initializer;
  }
}

}  // namespace graphopt::importer
