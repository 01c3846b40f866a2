#pragma once

#include "gpu/common/driver.h"
#include "target/device_api.h"

namespace graphopt::gpu {

/// A driver's memory and queues, as the runtime sees them. The driver outlives it.
class DeviceApi final : public target::DeviceApi {
 public:
  explicit DeviceApi(const Driver& driver) : target::DeviceApi(driver.info().device), driver_(driver) {}

  DeviceReport report() const override;
  size_t alignment() const override { return kBufferAlignment; }
  Tensor allocate(ElementType type, const Shape& shape) const override;
  std::unique_ptr<target::StreamContext> make_stream_context() const override;
  bool is_per_thread(void* stream) const override { return driver_.is_per_thread(stream); }
  bool is_lost_to_fork() const override { return were_drivers_lost_to_fork(); }

 private:
  void check_memory(const Tensor& tensor) const override;

  const Driver& driver_;
};

}  // namespace graphopt::gpu
