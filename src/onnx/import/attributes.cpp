#include "onnx/import/attributes.h"

#include "base/fail.h"

namespace graphopt::importer {
namespace {

ir::Dim import_dim(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  return dim.dim_param().empty() ? ir::Dim::unknown() : ir::Dim::symbol(dim.dim_param());
}

ir::Attribute take_value(onnx::AttributeProto& attribute, const DataFolder& folder) {
  switch (attribute.type()) {
    case onnx::AttributeProto::INT:
      return attribute.i();
    case onnx::AttributeProto::FLOAT:
      return attribute.f();
    case onnx::AttributeProto::STRING:
      return attribute.s();
    case onnx::AttributeProto::INTS:
      return ir::Ints(attribute.ints().begin(), attribute.ints().end());
    case onnx::AttributeProto::FLOATS:
      return ir::Floats(attribute.floats().begin(), attribute.floats().end());
    case onnx::AttributeProto::STRINGS:
      return ir::Strings(attribute.strings().begin(), attribute.strings().end());
    case onnx::AttributeProto::TENSOR:
      return take_tensor(*attribute.mutable_t(), folder);
    case onnx::AttributeProto::SPARSE_TENSOR:
      return take_tensor(*attribute.mutable_sparse_tensor(), folder);
    default:
      fail(ErrorCode::Unsupported, "the kind {} is not supported",
           onnx::AttributeProto::AttributeType_Name(attribute.type()));
  }
}

}  // namespace

ir::Type import_type(const onnx::TypeProto& type) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) fail(ErrorCode::InvalidModel, "it has no type");
  const onnx::TypeProto& held = type.has_optional_type() ? type.optional_type().elem_type() : type;
  const onnx::TypeProto& inner = held.has_sequence_type() ? held.sequence_type().elem_type() : held;
  if (type.has_map_type() && type.map_type().value_type().has_tensor_type()) {
    return ir::Type::map(checked_element_type(type.map_type().key_type()),
                         checked_element_type(type.map_type().value_type().tensor_type().elem_type()));
  }
  if (!inner.has_tensor_type())
    fail(ErrorCode::Unsupported, "only tensors, sequences of them, optionals and maps are supported");
  const ElementType element = checked_element_type(inner.tensor_type().elem_type());
  if (type.has_optional_type())
    return ir::Type::without_rank(
        element, held.has_sequence_type() ? ValueKind::OptionalSequence : ValueKind::OptionalTensor);
  if (type.has_sequence_type()) return ir::Type::without_rank(element, ValueKind::Sequence);
  if (!type.tensor_type().has_shape()) return ir::Type::without_rank(element);
  ir::Dims dims;
  for (const auto& dim : type.tensor_type().shape().dim()) dims.push_back(import_dim(dim));
  ir::check_dims(dims);
  return {element, std::move(dims)};
}

void take_attribute(onnx::AttributeProto& attribute, const DataFolder& folder, ir::Attributes& attributes) {
  if (attribute.type() != onnx::AttributeProto::TYPE_PROTO) {
    attributes.emplace_back(attribute.name(), take_value(attribute, folder));
    return;
  }
  const ir::Type type = import_type(attribute.tp());
  attributes.emplace_back("dtype", static_cast<int64_t>(type.element()));
  attributes.emplace_back("of_sequence", static_cast<int64_t>(type.holds_sequence()));
}

}  // namespace graphopt::importer
