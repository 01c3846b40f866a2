#include <nanobind/ndarray.h>

#include <algorithm>
#include <memory>

#include "bindings.h"

namespace graphopt::python {
namespace {

using Readable = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Writable = nb::ndarray<nb::c_contig, nb::device::cpu>;

ElementType element_type(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  static constexpr std::pair<Code, ElementType> kTypes[] = {
      {Code::Float, ElementType::Float32},     {Code::Float, ElementType::Float64},
      {Code::Float, ElementType::Float16},     {Code::Bfloat, ElementType::BFloat16},
      {Code::Int, ElementType::Int8},          {Code::Int, ElementType::Int16},
      {Code::Int, ElementType::Int32},         {Code::Int, ElementType::Int64},
      {Code::UInt, ElementType::UInt8},        {Code::UInt, ElementType::UInt16},
      {Code::UInt, ElementType::UInt32},       {Code::UInt, ElementType::UInt64},
      {Code::Complex, ElementType::Complex64}, {Code::Complex, ElementType::Complex128},
      {Code::Bool, ElementType::Bool}};
  for (const auto& [code, element] : kTypes) {
    if (type.code == static_cast<uint8_t>(code) && type.bits == bit_width(element) && type.lanes == 1)
      return element;
  }
  throw Error(ErrorCode::InvalidInput, "DLPack's type " + std::to_string(type.code) + " of " +
                                           std::to_string(type.bits) + " bits is no element type of ONNX's");
}

template <class Array>
Tensor borrow(const Array& array) {
  return Tensor::view(element_type(array.dtype()), array.data(),
                      Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                      std::make_shared<Array>(array));
}

/// For the types that DLPack cannot carry.
Tensor reinterpret(const Tensor& bytes, int type, Shape shape) {
  const auto element = static_cast<ElementType>(type);
  if (element == ElementType::String)
    throw Error(ErrorCode::InvalidArgument, "bytes cannot be viewed as strings");
  const auto owner = std::make_shared<Tensor>(bytes);
  const Tensor tensor = bytes.is_read_only()
                            ? Tensor::view(element, owner->raw_data(), std::move(shape), owner)
                            : Tensor::view(element, owner->mutable_raw_data(), std::move(shape), owner);
  if (tensor.byte_size() != bytes.byte_size())
    throw Error(ErrorCode::InvalidArgument,
                "the bytes are not those of the shape " + to_string(tensor.shape()));
  return tensor;
}

Tensor from_strings(const std::vector<nb::bytes>& strings, Shape shape) {
  std::vector<std::string> copies(strings.size());
  std::ranges::transform(strings, copies.begin(),
                         [](const nb::bytes& each) { return std::string(each.c_str(), each.size()); });
  return Tensor::copy_of(copies, std::move(shape));
}

nb::list strings_of(const Tensor& tensor) {
  const auto* first = tensor.data<std::string>();
  return to_python(std::vector(first, first + tensor.size()));
}

nb::ndarray<nb::numpy, uint8_t> bytes_of(Tensor& tensor) {
  if (tensor.type() == ElementType::String) throw Error(ErrorCode::InvalidArgument, "strings are not bytes");
  return {tensor.mutable_raw_data(), {tensor.byte_size()}, nb::find(tensor)};
}

}  // namespace

void bind_tensor(nb::module_& module) {
  module.def("type_name", [](int type) { return to_string(static_cast<ElementType>(type)); });
  module.def("bit_width", [](int type) { return bit_width(static_cast<ElementType>(type)); });
  nb::class_<Tensor>(module, "Tensor")
      .def(nb::init())
      .def_static("read", borrow<Readable>)
      .def_static("write", borrow<Writable>, nb::arg("array").noconvert())
      .def_static("from_strings", from_strings)
      .def("reinterpret", reinterpret)
      .def_prop_ro("type", [](const Tensor& tensor) { return static_cast<int>(tensor.type()); })
      .def_prop_ro("shape", &Tensor::shape)
      .def("strings", strings_of)
      .def("bytes", bytes_of);
}

}  // namespace graphopt::python
