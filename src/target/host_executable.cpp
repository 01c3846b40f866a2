#include "target/host_executable.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "platform/float_mode.h"
#include "target/tasks.h"
#include "tensor/elements.h"
#include "threading/ticket.h"

namespace graphopt::target {
namespace {

// Kernels write only to outputs and scratch, so one table of addresses can serve for read-only memory too.
std::byte* address_of(const Tensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.raw_data()));
}

void check_interruption(const RunOptions& options) {
  if (options.cancel != nullptr && *options.cancel) fail(ErrorCode::Cancelled, "the run was cancelled");
  if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline) {
    fail(ErrorCode::Cancelled, "the run passed its deadline");
  }
}

}  // namespace

void before_step(const RunOptions& options) {
  const auto check = [&] { check_interruption(options); };
  Ticket::wait(check);
  check();
}

void prepare_output(const std::string& name, const ir::Type& type, Tensor& output) {
  if (!output) {
    output = Tensor::uninitialized(type.element(), type.shape());
  } else if (output.type() != type.element() ||
             !std::ranges::equal(type.dims(), output.shape(), {}, &ir::Dim::value)) {
    fail(ErrorCode::InvalidInput, "the output {} is {}, but the tensor given for it is {}", quote(name), type,
         ir::Type::of(output));
  }
}

HostBindings::HostBindings(const Plan& plan)
    : plan_(plan),
      binding_(plan),
      addresses_(plan.buffers.size()),
      computed_(plan.sizes.is_empty() ? 0 : plan.buffers.size()),
      copies_(plan.buffers.size()) {}

bool HostBindings::bind(const Invocation& call, absl::FunctionRef<bool(size_t)> is_used_on_host) {
  if (!binding_.bind({[&](size_t input) -> const Shape& { return call.inputs[input]->shape(); },
                      [&](size_t input) -> const Tensor& { return *call.inputs[input]; }}))
    return false;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const auto& [name, value] = plan_.graph.outputs()[i];
    prepare_output(name, binding_.fact(*value).type, call.outputs[i]);
  }
  std::byte* arena = call.stream.host_arena().reserve(binding_.arena_bytes());
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    const Buffer& buffer = plan_.buffers[i];
    if (buffer.is_on_device) continue;
    if (buffer.space == MemorySpace::Arena) addresses_[i] = arena + binding_.position(i);
    if (buffer.space == MemorySpace::Constant) addresses_[i] = address_of(buffer.constant);
    if (buffer.space == MemorySpace::Input || buffer.space == MemorySpace::Output)
      bind_callers_tensor(i, call, is_used_on_host(i));
    if (binding_.version() == finished_version_) continue;
    if (buffer.space == MemorySpace::Sizes)
      addresses_[i] = address_of(computed_[i] = binding_.fact(*buffer.value).known_tensor());
    if (buffer.space == MemorySpace::Derived)
      addresses_[i] = derived_.reserve(binding_.derived_bytes()) + binding_.position(i);
  }
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    if (plan_.buffers[i].parent == kNoBuffer || plan_.buffers[i].is_on_device) continue;
    const auto [root, offset] = binding_.place(i);
    addresses_[i] = addresses_[root] + offset;
  }
  return true;
}

// Memory that the host's kernels cannot use, being misaligned or on the device, goes through a copy.
void HostBindings::bind_callers_tensor(size_t buffer, const Invocation& call, bool is_used_on_host) {
  const size_t position = plan_.buffers[buffer].position;
  const bool is_input = plan_.buffers[buffer].space == MemorySpace::Input;
  const Tensor& given = is_input ? *call.inputs[position] : call.outputs[position];
  const bool needs_copy = given.is_on_host() ? !is_aligned(given) : is_used_on_host;
  if (needs_copy) {
    copies_[buffer] = Tensor::uninitialized(given.type(), given.shape());
    if (is_input) call.stream.copy(given, copies_[buffer]);
  }
  addresses_[buffer] = address_of(needs_copy ? copies_[buffer] : given);
}

void HostBindings::run_step(size_t index) {
  const Step& step = plan_.steps[index];
  if (step.is_view || (step.is_derived && binding_.version() == finished_version_)) return;
  try {
    const auto lookup = [&](size_t buffer) { return address(buffer); };
    inputs_.resize(step.inputs.size());
    outputs_.resize(step.outputs.size());
    std::ranges::transform(step.inputs, inputs_.begin(), lookup);
    std::ranges::transform(step.outputs, outputs_.begin(), lookup);
    std::optional<ScopedFloatMode> flushing;
    if (step.kernel->info().flushes_subnormals) flushing.emplace(FloatMode::flushing_denormals());
    run_phases(binding_.kernel(index), {inputs_, outputs_, address(step.scratch)}, plan_.threads);
  } catch (...) {
    rethrow_blaming_input(binding_.describe(index));
  }
}

void HostBindings::finish(const Invocation& call) {
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    Tensor& output = call.outputs[i];
    std::byte* result = addresses_[plan_.results[i]];
    if (output.raw_data() != result)
      call.stream.copy(Tensor::view(output.type(), result, output.shape()), output);
  }
  for (Tensor& copy : copies_) {
    if (copy) copy = {};
  }
  finished_version_ = binding_.version();
  if (call.observer != nullptr) (*call.observer)(binding_);
}

bool HostExecutable::run(const Invocation& call) const {
  const ScopedFloatMode mode(FloatMode::standard());
  auto loan = bindings_.borrow([&] { return HostBindings(plan()); });
  HostBindings& host = *loan;
  if (!host.bind(call, [](size_t /*buffer*/) { return true; })) return false;
  for_each_step(plan(), call, [&](size_t step) { host.run_step(step); });
  host.finish(call);
  return true;
}

}  // namespace graphopt::target
