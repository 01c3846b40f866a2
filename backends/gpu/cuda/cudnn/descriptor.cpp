#include "gpu/cuda/cudnn/descriptor.h"

#include <algorithm>

namespace graphopt::cuda::cudnn {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::handle);
  return handles;
}

}  // namespace

struct Descriptor::State {
  State(const CudnnApi& library, cudnnBackendDescriptorType_t type) : api(library) {
    api.create_descriptor(type, &handle);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { api.destroy_descriptor.unchecked(handle); }

  const CudnnApi& api;
  cudnnBackendDescriptor_t handle = nullptr;
  std::vector<Descriptor> needs;
};

Descriptor::Descriptor(const CudnnApi& api, cudnnBackendDescriptorType_t type)
    : state_(std::make_shared<State>(api, type)) {}

cudnnBackendDescriptor_t Descriptor::handle() const { return state_->handle; }

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& parts) {
  state_->needs.insert(state_->needs.end(), parts.begin(), parts.end());
  write(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(parts),
        static_cast<const void*>(handles_of(parts).data()));
  return *this;
}

Descriptor& Descriptor::finalize() {
  state_->api.finalize(handle());
  return *this;
}

std::vector<Descriptor> Descriptor::get_descriptors(Name name, cudnnBackendDescriptorType_t type,
                                                    size_t limit) const {
  // cuDNN fills descriptors that exist already.
  std::vector<Descriptor> found;
  while (found.size() < limit) found.emplace_back(state_->api, type).state_->needs = {*this};
  const size_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(found),
                            static_cast<void*>(handles_of(found).data()));
  found.erase(found.begin() + std::min(count, limit), found.end());
  return found;
}

void Descriptor::write(Name name, cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  state_->api.set_attribute(handle(), name, type, count, values);
}

size_t Descriptor::read(Name name, cudnnBackendAttributeType_t type, int64_t capacity, void* values) const {
  int64_t count = 0;
  state_->api.get_attribute(handle(), name, type, capacity, &count, values);
  return count;
}

}  // namespace graphopt::cuda::cudnn
