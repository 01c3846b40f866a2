#include "runtime/gpu/tensors.h"

#include <algorithm>

#include "base/fail.h"
#include "base/sizes.h"

namespace graphopt::runtime {
namespace {

gpu::Region region_of(const Tensor& tensor) {
  return {const_cast<void*>(tensor.raw_data()), 0, tensor.byte_size()};
}

}  // namespace

void check_device(const Tensor& tensor, const gpu::Driver* driver) {
  if (tensor.is_on_host()) return;
  const Device own = driver != nullptr ? driver->info().device : Device();
  if (tensor.device() != own)
    fail(ErrorCode::InvalidInput, "it is on {}, but the session runs on {}", tensor.device(), own);
  if (tensor.size() > 0) driver->check_memory(region_of(tensor).handle, tensor.byte_size());
}

void upload(const Tensor& from, Tensor& to, gpu::Queue& queue) {
  if (from.size() == 0) return;
  queue.upload(from.raw_data(), region_of(to));
  queue.finish();
}

void download(const Tensor& from, Tensor& to, gpu::Queue& queue) {
  if (from.size() == 0) return;
  queue.download(region_of(from), to.mutable_raw_data());
  queue.finish();
}

Tensor allocate_on_device(ElementType type, const Shape& shape, const gpu::Driver& driver) {
  const size_t bytes = storage_bytes(type, element_count(shape));
  const gpu::Memory memory = driver.allocate(std::max<size_t>(bytes, 1), gpu::Access::Update);
  return Tensor::view(driver.info().device, type, memory.get(), shape, memory);
}

}  // namespace graphopt::runtime
