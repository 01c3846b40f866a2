#include "dlpack.h"

#include <memory>

namespace graphopt::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr std::pair<Code, ElementType> kDlpackTypes[] = {{Code::Float, ElementType::Float32},
                                                         {Code::Float, ElementType::Float64},
                                                         {Code::Float, ElementType::Float16},
                                                         {Code::Bfloat, ElementType::BFloat16},
                                                         {Code::Int, ElementType::Int8},
                                                         {Code::Int, ElementType::Int16},
                                                         {Code::Int, ElementType::Int32},
                                                         {Code::Int, ElementType::Int64},
                                                         {Code::UInt, ElementType::UInt8},
                                                         {Code::UInt, ElementType::UInt16},
                                                         {Code::UInt, ElementType::UInt32},
                                                         {Code::UInt, ElementType::UInt64},
                                                         {Code::Complex, ElementType::Complex64},
                                                         {Code::Complex, ElementType::Complex128},
                                                         {Code::Bool, ElementType::Bool},
                                                         {Code::Float8_E4M3FN, ElementType::Float8E4M3FN},
                                                         {Code::Float8_E4M3FNUZ, ElementType::Float8E4M3FNUZ},
                                                         {Code::Float8_E5M2, ElementType::Float8E5M2},
                                                         {Code::Float8_E5M2FNUZ, ElementType::Float8E5M2FNUZ},
                                                         {Code::Float8_E8M0FNU, ElementType::Float8E8M0}};

ElementType element_type(nb::dlpack::dtype type) {
  for (const auto& [code, element] : kDlpackTypes) {
    if (type.code == static_cast<uint8_t>(code) && type.bits == bit_width(element) && type.lanes == 1)
      return element;
  }
  throw Error(ErrorCode::InvalidInput, "DLPack's type " + std::to_string(type.code) + " of " +
                                           std::to_string(type.bits) + " bits is no element type of ONNX's");
}

nb::dlpack::dtype dlpack_type(ElementType type) {
  for (const auto& [code, element] : kDlpackTypes) {
    if (element == type) return {static_cast<uint8_t>(code), static_cast<uint8_t>(bit_width(type)), 1};
  }
  throw nb::buffer_error(("DLPack does not carry " + std::string(to_string(type))).c_str());
}

template <class Array>
Shape shape_of(const Array& array) {
  return Shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
}

template <class Array>
Tensor borrow_from_host(const Array& array) {
  if (array.device_type() != nb::device::cpu::value && array.device_type() != nb::device::cuda_host::value)
    throw nb::type_error("the array is not on the host");
  return Tensor::view(element_type(array.dtype()), array.data(), shape_of(array),
                      std::make_shared<Array>(array));
}

/// A capsule that does not have the array's traits is left as it was.
template <class Array>
std::optional<Tensor> borrow_from_gpu(nb::handle capsule, int gpu) {
  Array array;
  if (!nb::try_cast(capsule, array, /*convert=*/false)) return std::nullopt;
  if (array.device_type() != nb::device::cuda::value &&
      array.device_type() != nb::device::cuda_managed::value)
    throw nb::buffer_error("it is not CUDA memory");
  return Tensor::view({Device::Kind::Cuda, gpu}, element_type(array.dtype()),
                      const_cast<void*>(static_cast<const void*>(array.data())), shape_of(array),
                      std::make_shared<Array>(array));
}

}  // namespace

Tensor read_host_array(const nb::ndarray<nb::ro, nb::c_contig>& array) { return borrow_from_host(array); }
Tensor write_host_array(const nb::ndarray<nb::c_contig>& array) { return borrow_from_host(array); }

Tensor from_cuda_capsule(nb::handle capsule, int gpu, bool is_written) {
  using Readable = nb::ndarray<nb::ro, nb::c_contig>;
  if (is_written) {
    if (const auto tensor = borrow_from_gpu<nb::ndarray<nb::c_contig>>(capsule, gpu)) return *tensor;
  }
  if (const auto tensor = borrow_from_gpu<Readable>(capsule, gpu)) {
    if (is_written) throw nb::buffer_error("it is read-only");
    return *tensor;
  }
  throw nb::buffer_error(borrow_from_gpu<nb::ndarray<nb::ro>>(capsule, gpu)
                             ? "it is not contiguous in row-major order"
                             : "it gave no DLPack capsule");
}

std::pair<int, int> dlpack_device(const Tensor& tensor) {
  const auto [kind, index] = tensor.device();
  if (kind == Device::Kind::Cpu) return {nb::device::cpu::value, 0};
  return {kind == Device::Kind::Cuda ? nb::device::cuda::value : nb::device::opencl::value, index};
}

nb::ndarray<nb::array_api> to_dlpack(Tensor& tensor) {
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const auto [kind, index] = dlpack_device(tensor);
  return {tensor.mutable_raw_data(),  shape.size(), shape.data(), nb::find(tensor), nullptr,
          dlpack_type(tensor.type()), kind,         index};
}

nb::ndarray<nb::numpy> to_numpy(Tensor tensor) {
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::dlpack::dtype type = dlpack_type(tensor.type());
  void* data = tensor.mutable_raw_data();
  return {data, shape.size(), shape.data(), nb::cast(std::move(tensor)), nullptr, type};
}

}  // namespace graphopt::python
