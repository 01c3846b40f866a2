#include "target/device_api.h"

#include "base/fail.h"
#include "tensor/elements.h"

namespace graphopt::target {

void StreamContext::copy(const Tensor& from, Tensor& to) { copy_elements(from, to); }

Tensor DeviceApi::allocate(ElementType type, const Shape& shape) const {
  return Tensor::uninitialized(type, shape);
}

void DeviceApi::check(const Tensor& tensor) const {
  if (tensor.is_on_host()) return;
  if (tensor.device() != device_)
    fail(ErrorCode::InvalidInput, "it is on {}, but the session runs on {}", tensor.device(), device_);
  if (tensor.size() > 0) check_memory(tensor);
}

std::unique_ptr<StreamContext> DeviceApi::make_stream_context() const {
  return std::make_unique<StreamContext>();
}

void DeviceApi::refuse_after_fork() {
  fail(ErrorCode::BackendUnavailable,
       "a GPU's driver does not survive fork(); fork before the first GPU session, or start a new program");
}

}  // namespace graphopt::target
