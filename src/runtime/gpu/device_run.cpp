#include "runtime/gpu/device_run.h"

#include <cstring>

namespace graphopt::runtime {

DeviceRun::DeviceRun(const Plan& plan, const DevicePlan& device_plan, const RunRequest& request,
                     std::span<std::byte* const> addresses)
    : plan_(plan),
      device_plan_(device_plan),
      request_(request),
      addresses_(addresses),
      is_stepwise_(!request.step_times.empty()),
      lane_(*request.lane),
      replayer_(lane_.replayer(is_stepwise_ ? device_plan.stepwise() : device_plan.whole())) {
  if (request.options.stream != nullptr) lane_.queue().follow(request.options.stream);
}

DeviceRun::~DeviceRun() {
  if (!is_finished_) replayer_.abandon();
}

bool DeviceRun::take(size_t step) {
  const Action& action = device_plan_.actions()[step];
  if (action.kind == Action::Kind::Nothing) return true;
  if (action.kind != Action::Kind::Download && !arriving_.empty()) wait();
  if (action.kind == Action::Kind::Host) return false;

  if (action.kind == Action::Kind::Upload) {
    upload(action);
  } else if (action.kind == Action::Kind::Download) {
    download(action);
  } else if (is_stepwise_ || action.segment) {
    replayer_.replay(is_stepwise_ ? action.own_segment : *action.segment);
  }
  if (is_stepwise_) wait();
  return true;
}

void* DeviceRun::callers_memory(const Action& copy) const {
  const Buffer& buffer = plan_.buffers[copy.host_buffer];
  const Tensor* given = buffer.home == Buffer::Home::Input    ? request_.inputs[buffer.position]
                        : buffer.home == Buffer::Home::Output ? &request_.outputs[buffer.position]
                                                              : nullptr;
  const bool stands_in =
      given != nullptr && !given->is_on_host() && device_plan_.is_only_copied(copy.host_buffer);
  return stands_in ? const_cast<void*>(given->raw_data()) : nullptr;
}

std::byte* DeviceRun::staging(const Action& copy) {
  if (staging_ == nullptr) staging_ = lane_.staging(device_plan_.staging_bytes());
  return staging_ + copy.staging_offset;
}

// A recording holds fixed addresses, so even the caller's device memory is copied.
void DeviceRun::upload(const Action& copy) {
  const gpu::Region target = replayer_.region(copy.span);
  if (void* memory = callers_memory(copy)) return lane_.queue().copy({memory, 0, target.bytes}, target);
  std::memcpy(staging(copy), addresses_[copy.host_buffer], target.bytes);
  lane_.queue().upload(staging(copy), target);
}

void DeviceRun::download(const Action& copy) {
  const gpu::Region source = replayer_.region(copy.span);
  if (void* memory = callers_memory(copy)) {
    lane_.queue().copy(source, {memory, 0, source.bytes});
  } else {
    lane_.queue().download(source, staging(copy));
  }
  arriving_ = {arriving_.empty() ? &copy : arriving_.data(), &copy + 1};
}

void DeviceRun::wait() {
  replayer_.finish();
  for (const Action& action : std::exchange(arriving_, {})) {
    if (action.kind == Action::Kind::Download && callers_memory(action) == nullptr)
      std::memcpy(addresses_[action.host_buffer], staging(action), action.span.bytes);
  }
}

void DeviceRun::finish() {
  void* stream = request_.options.stream;
  if (stream != nullptr && staging_ == nullptr && device_plan_.schedule().faults().empty()) {
    lane_.queue().precede(stream);
  } else {
    wait();
  }
  is_finished_ = true;
}

}  // namespace graphopt::runtime
