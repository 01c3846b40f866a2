#include "onnx/import/tensors.h"

#include <algorithm>
#include <bit>
#include <memory>

#include "base/fail.h"
#include "ir/type.h"
#include "onnx/import/external_data.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::importer {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores raw data in little-endian order");

Tensor take_raw(onnx::TensorProto& proto, ElementType type, const Shape& shape) {
  check_length(proto.raw_data().size(), storage_bytes(type, element_count(shape)), "bytes", type, shape);
  const auto bytes = std::make_shared<std::string>(std::move(*proto.mutable_raw_data()));
  Tensor tensor = Tensor::view(type, bytes->data(), shape, bytes);
  // A short string keeps its characters inside itself, at any address.
  return reinterpret_cast<uintptr_t>(bytes->data()) % alignof(double) == 0 ? tensor : tensor.clone();
}

/// A typed field holds one entry for each `Stored`: two for a complex number, one for a byte of sub-byte
/// elements, and the bits of a narrow float.
template <class Stored, class Field>
Tensor read_field(const Field& field, ElementType type, const Shape& shape) {
  check_length(field.size(), storage_bytes(type, element_count(shape)) / sizeof(Stored), "elements", type,
               shape);
  Tensor tensor = Tensor::uninitialized(type, shape);
  std::copy(field.begin(), field.end(), static_cast<Stored*>(tensor.mutable_raw_data()));
  return tensor;
}

}  // namespace

void check_length(uint64_t found, uint64_t needed, std::string_view unit, ElementType type,
                  const Shape& shape) {
  if (found != needed) {
    fail(ErrorCode::InvalidModel, "its data has {} {}, but {}{} needs {}", found, unit, type, shape, needed);
  }
}

ElementType checked_element_type(int64_t number) {
  const ElementType type = element_type_numbered(number);
  if (type == ElementType::Undefined) fail(ErrorCode::InvalidModel, "{} is no element type", number);
  return type;
}

Tensor take_tensor(onnx::TensorProto& proto, const DataFolder& folder) {
  const ElementType type = checked_element_type(proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  ir::check_dims(ir::to_dims(shape));
  if (type == ElementType::String) return read_field<std::string>(proto.string_data(), type, shape);
  if (folder.read != nullptr) {
    if (const auto read = folder.read->extract(&proto))
      return Tensor::view(type, static_cast<void*>(read.mapped().get()), shape, read.mapped());
  }
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) return read_external(proto, type, shape, folder);
  if (!proto.raw_data().empty()) return take_raw(proto, type, shape);
  switch (type) {
    case ElementType::Float32:
    case ElementType::Complex64:
      return read_field<float>(proto.float_data(), type, shape);
    case ElementType::Float64:
    case ElementType::Complex128:
      return read_field<double>(proto.double_data(), type, shape);
    case ElementType::Int64:
      return read_field<int64_t>(proto.int64_data(), type, shape);
    case ElementType::UInt64:
      return read_field<uint64_t>(proto.uint64_data(), type, shape);
    case ElementType::UInt32:
      return read_field<uint32_t>(proto.uint64_data(), type, shape);
    case ElementType::Int32:
      return read_field<int32_t>(proto.int32_data(), type, shape);
    default:
      return bit_width(type) == 16 ? read_field<uint16_t>(proto.int32_data(), type, shape)
                                   : read_field<uint8_t>(proto.int32_data(), type, shape);
  }
}

Tensor take_tensor(onnx::SparseTensorProto& proto, const DataFolder& folder) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  ir::check_dims(ir::to_dims(shape));
  const Tensor values = take_tensor(*proto.mutable_values(), folder);
  const auto indices =
      values.size() > 0 ? read_elements<int64_t>(take_tensor(*proto.mutable_indices(), folder)) : ir::Ints();
  // An index is an offset, or else has a number for each axis.
  const Shape extents = indices.size() == values.size() ? Shape{ops::size_of(shape)} : shape;
  if (indices.size() != values.size() * extents.size())
    fail(ErrorCode::InvalidModel, "it has {} indices for {} values", indices.size(), values.size());
  Tensor dense(values.type(), shape);
  auto index = indices.begin();
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t offset = 0;
    for (const int64_t extent : extents) {
      if (*index < 0 || *index >= extent)
        fail(ErrorCode::InvalidModel, "the index {} is out of range for the size {}", *index, extent);
      offset = offset * extent + *index++;
    }
    copy_elements(values, i, dense, offset);
  }
  return dense;
}

}  // namespace graphopt::importer
