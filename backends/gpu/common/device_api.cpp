#include "gpu/common/device_api.h"

#include <algorithm>

#include "base/format.h"
#include "gpu/common/stream_context.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {

DeviceReport DeviceApi::report() const {
  const DriverInfo& info = driver_.info();
  return {text("{} ({})", info.device, info.device_name), std::string(to_string(info.replay))};
}

Tensor DeviceApi::allocate(ElementType type, const Shape& shape) const {
  const size_t bytes = storage_bytes(type, element_count(shape));
  const Memory memory = driver_.allocate(std::max<size_t>(bytes, 1), Access::Update);
  return Tensor::view(device(), type, memory.get(), shape, memory);
}

std::unique_ptr<target::StreamContext> DeviceApi::make_stream_context() const {
  return std::make_unique<StreamContext>(driver_);
}

void DeviceApi::check_memory(const Tensor& tensor) const {
  const Region region = region_of(tensor);
  driver_.check_memory(region.handle, region.bytes);
}

}  // namespace graphopt::gpu
