#include <nanobind/ndarray.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "bindings.h"
#include "dlpack.h"

namespace graphopt::python {
namespace {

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

/// It owns nothing. A `gpu` of -1 is the host.
Tensor at_address(uintptr_t address, int type, Shape shape, int gpu) {
  const auto element = static_cast<ElementType>(type);
  if (element == ElementType::String)
    throw Error(ErrorCode::InvalidArgument, "bytes cannot be viewed as strings");
  return Tensor::view(gpu < 0 ? Device() : Device{Device::Kind::Cuda, gpu}, element,
                      std::bit_cast<void*>(address), std::move(shape));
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
  if (!tensor.is_on_host()) throw Error(ErrorCode::InvalidArgument, "the bytes are on a GPU");
  return {tensor.mutable_raw_data(), {tensor.byte_size()}, nb::find(tensor)};
}

}  // namespace

void bind_tensor(nb::module_& module) {
  module.def("type_name", [](int type) { return to_string(static_cast<ElementType>(type)); });
  module.def("bit_width", [](int type) { return bit_width(static_cast<ElementType>(type)); });
  nb::class_<Tensor>(module, "Tensor")
      .def(nb::init())
      .def_static("read", read_host_array)
      .def_static("write", write_host_array, nb::arg("array").noconvert())
      .def_static("from_cuda_capsule", from_cuda_capsule)
      .def_static("from_strings", from_strings)
      .def_static("at_address", at_address)
      .def_prop_ro("address",
                   [](const Tensor& tensor) { return std::bit_cast<uintptr_t>(tensor.raw_data()); })
      .def("reinterpret", reinterpret)
      .def_prop_ro("type", [](const Tensor& tensor) { return static_cast<int>(tensor.type()); })
      .def_prop_ro("shape", &Tensor::shape)
      .def_prop_ro("is_on_host", &Tensor::is_on_host)
      .def_prop_ro("dlpack_device", dlpack_device)
      .def("to_dlpack", to_dlpack)
      .def("strings", strings_of)
      .def("bytes", bytes_of);
}

}  // namespace graphopt::python
