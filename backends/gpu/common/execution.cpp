#include "gpu/common/execution.h"

#include <cstring>

namespace graphopt::gpu {

Execution::Execution(const Executable& executable, const target::Invocation& call, target::HostBindings& host)
    : executable_(executable),
      call_(call),
      host_(host),
      is_stepwise_(!call.step_times.empty()),
      stream_(StreamContext::of(call.stream)),
      replayer_(stream_.replayer(is_stepwise_ ? executable.stepwise() : executable.whole())) {
  if (call.options.stream != nullptr) stream_.follow(call.options.stream);
}

Execution::~Execution() {
  if (!is_finished_) replayer_.abandon();
}

void Execution::run_step(size_t step) {
  const Action& action = executable_.actions()[step];
  if (action.kind == Action::Kind::Nothing) return;
  if (action.kind != Action::Kind::Download && !arriving_.empty()) wait();
  if (action.kind == Action::Kind::Host) return host_.run_step(step);

  if (action.kind == Action::Kind::Upload) {
    upload(action);
  } else if (action.kind == Action::Kind::Download) {
    download(action);
  } else if (is_stepwise_ || action.range) {
    replayer_.replay(is_stepwise_ ? action.own_range : *action.range);
  }
  if (is_stepwise_) wait();
}

void* Execution::callers_memory(const Action& copy) const {
  const target::Buffer& buffer = executable_.plan().buffers[copy.host_buffer];
  const Tensor* given = buffer.space == target::MemorySpace::Input    ? call_.inputs[buffer.position]
                        : buffer.space == target::MemorySpace::Output ? &call_.outputs[buffer.position]
                                                                      : nullptr;
  const bool stands_in =
      given != nullptr && !given->is_on_host() && !executable_.is_used_on_host(copy.host_buffer);
  return stands_in ? const_cast<void*>(given->raw_data()) : nullptr;
}

std::byte* Execution::staging(const Action& copy) {
  if (staging_ == nullptr) staging_ = stream_.staging(executable_.staging_bytes());
  return staging_ + copy.staging_offset;
}

// A recording holds fixed addresses, so even the caller's device memory is copied.
void Execution::upload(const Action& copy) {
  const Region to = replayer_.region(copy.span);
  if (void* memory = callers_memory(copy)) return stream_.queue().copy({memory, 0, to.bytes}, to);
  std::memcpy(staging(copy), host_.address(copy.host_buffer), to.bytes);
  stream_.queue().upload(staging(copy), to);
}

void Execution::download(const Action& copy) {
  const Region source = replayer_.region(copy.span);
  if (void* memory = callers_memory(copy)) {
    stream_.queue().copy(source, {memory, 0, source.bytes});
  } else {
    stream_.queue().download(source, staging(copy));
  }
  arriving_ = {arriving_.empty() ? &copy : arriving_.data(), &copy + 1};
}

void Execution::wait() {
  replayer_.finish();
  for (const Action& action : std::exchange(arriving_, {})) {
    if (action.kind == Action::Kind::Download && callers_memory(action) == nullptr)
      std::memcpy(host_.address(action.host_buffer), staging(action), action.span.bytes);
  }
}

void Execution::finish() {
  void* stream = call_.options.stream;
  if (stream != nullptr && staging_ == nullptr && executable_.command_list().faults().empty()) {
    stream_.queue().precede(stream);
  } else {
    wait();
  }
  is_finished_ = true;
}

}  // namespace graphopt::gpu
