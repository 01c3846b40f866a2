#include <graphopt/tensor.h>

#include <cstring>

#include "base/fail.h"
#include "platform/block_cache.h"
#include "platform/memory.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt {

std::string to_string(const Shape& shape) { return "[" + join(shape, ",") + "]"; }

std::string to_string(Device device) {
  if (device.kind == Device::Kind::Cpu) return "cpu";
  return text("{}:{}", device.kind == Device::Kind::Cuda ? "cuda" : "opencl", device.index);
}

Tensor::Tensor(ElementType type, Shape shape) : Tensor(uninitialized(type, std::move(shape))) {
  if (type != ElementType::String) std::memset(data_, 0, byte_size());
}

Tensor Tensor::uninitialized(ElementType type, Shape shape) {
  return guarded([&] {
    const size_t count = element_count(shape);
    if (type == ElementType::String) {
      check_memory_limit(storage_bytes(type, count));
      const auto strings = std::make_shared<std::vector<std::string>>(count);
      return view(type, strings->data(), std::move(shape), strings);
    }
    auto bytes = allocate_tensor_bytes(storage_bytes(type, count));
    void* elements = bytes.get();
    return view(type, elements, std::move(shape), std::move(bytes));
  });
}

Tensor Tensor::view(ElementType type, void* bytes, Shape shape, std::shared_ptr<const void> owner) {
  if (bit_width(type) == 0) fail(ErrorCode::InvalidArgument, "a tensor needs an element type");
  Tensor tensor;
  tensor.size_ = element_count(shape);
  if (bytes == nullptr && tensor.size_ > 0) {
    fail(ErrorCode::InvalidArgument, "a null pointer cannot hold a tensor of shape {}", shape);
  }
  tensor.type_ = type;
  tensor.shape_ = std::move(shape);
  tensor.data_ = bytes;
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::view(ElementType type, const void* bytes, Shape shape, std::shared_ptr<const void> owner) {
  Tensor tensor = view(type, const_cast<void*>(bytes), std::move(shape), std::move(owner));
  tensor.read_only_ = true;
  return tensor;
}

Tensor Tensor::view(Device device, ElementType type, void* memory, Shape shape,
                    std::shared_ptr<const void> owner) {
  Tensor tensor = view(type, memory, std::move(shape), std::move(owner));
  if (device.kind == Device::Kind::Cpu) return tensor;
  if (type == ElementType::String) fail(ErrorCode::InvalidArgument, "strings cannot be on {}", device);
  tensor.device_ = device;
  return tensor;
}

size_t Tensor::byte_size() const noexcept { return storage_bytes(type_, size_); }

void* Tensor::mutable_raw_data() {
  if (read_only_) {
    fail(ErrorCode::InvalidArgument,
         "the tensor is a read-only view; read it with data<const T>(), or write to its clone()");
  }
  return data_;
}

Tensor Tensor::clone() const {
  if (!*this) return {};
  require_on_host(*this);
  Tensor copy = uninitialized(type_, shape_);
  copy_elements(*this, copy);
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  check_count(size_, shape);
  Tensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

void Tensor::check_count(size_t count, const Shape& shape) {
  const size_t needed = element_count(shape);
  if (count != needed) {
    fail(ErrorCode::InvalidArgument, "the shape {} needs {} elements, but there are {}", shape, needed,
         count);
  }
}

void Tensor::check_type(ElementType requested) const {
  if (!*this) fail(ErrorCode::InvalidArgument, "the tensor is an empty handle and has no data");
  require_on_host(*this);
  if (requested != type_) fail(ErrorCode::InvalidArgument, "the tensor holds {}, not {}", type_, requested);
}

}  // namespace graphopt
