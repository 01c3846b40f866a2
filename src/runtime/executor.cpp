#include "runtime/executor.h"

#include <algorithm>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "platform/float_mode.h"
#include "runtime/gpu/device_run.h"
#include "runtime/gpu/tensors.h"
#include "tensor/elements.h"
#include "threading/ticket.h"

namespace graphopt::runtime {
namespace {

using Home = Buffer::Home;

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

void Executor::Frame::own(size_t buffer, Tensor tensor) {
  addresses[buffer] = address_of(tensor);
  owned[buffer] = std::move(tensor);
}

Executor::Executor(Plan plan, const target::Backend& backend) : plan_(std::move(plan)) {
  if (const gpu::Backend* gpu = gpu::Backend::of(backend))
    device_plan_ = std::make_unique<DevicePlan>(plan_, *gpu);
}

Executor::~Executor() = default;

Executor::Frame Executor::make_frame() const {
  Frame frame{std::vector<std::byte*>(plan_.buffers.size()), std::vector<Tensor>(plan_.buffers.size())};
  for (const Step& step : plan_.steps) frame.states.push_back(step.kernel->make_state());
  return frame;
}

void Executor::run(const RunRequest& request) const {
  const ScopedFloatMode mode(FloatMode::standard());
  auto frame = frames_.borrow([&] { return make_frame(); });
  std::optional<DeviceRun> device;
  if (device_plan_) device.emplace(plan_, *device_plan_, request, frame->addresses);
  bind(request, *frame);
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    before_step(request.options);
    const Step& step = plan_.steps[i];
    const Stopwatch stopwatch;
    if (!device || !device->take(i)) run_on_host(step, frame->states[i].get(), *frame);
    if (!request.step_times.empty()) request.step_times[i] = stopwatch.milliseconds();
  }
  if (device) device->finish();
  deliver(request, *frame);
  for (Tensor& tensor : frame->owned) {
    if (tensor) tensor = {};
  }
}

void Executor::run_on_host(const Step& step, target::KernelState* state, Frame& frame) {
  try {
    call_kernel(step, state, frame);
  } catch (...) {
    rethrow_blaming_input(describe(*step.node));
  }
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

void Executor::bind(const RunRequest& request, Frame& frame) const {
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const auto& [name, value] = plan_.graph.outputs()[i];
    prepare_output(name, value->type(), request.outputs[i]);
  }
  std::byte* arena = request.arena.reserve(plan_.arena_bytes);
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    const Buffer& buffer = plan_.buffers[i];
    if (buffer.is_on_device) continue;
    if (buffer.home == Home::Arena) frame.addresses[i] = arena + buffer.position;
    if (buffer.home == Home::Constant) frame.addresses[i] = address_of(buffer.constant);
    if (buffer.home == Home::Input || buffer.home == Home::Output) bind_callers(i, request, frame);
  }
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    if (plan_.buffers[i].parent == kNoBuffer || plan_.buffers[i].is_on_device) continue;
    const Place place = outermost(plan_.buffers, i);
    frame.addresses[i] = frame.addresses[place.buffer] + place.offset;
  }
}

// Memory that the host's kernels cannot use, being misaligned or on the device, goes through a copy.
void Executor::bind_callers(size_t buffer, const RunRequest& request, Frame& frame) const {
  const size_t position = plan_.buffers[buffer].position;
  const bool is_input = plan_.buffers[buffer].home == Home::Input;
  const Tensor& given = is_input ? *request.inputs[position] : request.outputs[position];
  frame.addresses[buffer] = address_of(given);
  if (given.is_on_host()) {
    if (!is_aligned(given)) frame.own(buffer, given.clone());
  } else if (!device_plan_->is_only_copied(buffer)) {
    frame.own(buffer, Tensor::uninitialized(given.type(), given.shape()));
    if (is_input) download(given, frame.owned[buffer], request.lane->queue());
  }
}

void Executor::call_kernel(const Step& step, target::KernelState* state, Frame& frame) {
  if (step.is_view) return;
  const auto address = [&](size_t buffer) { return buffer == kNoBuffer ? nullptr : frame.addresses[buffer]; };
  frame.inputs.resize(step.inputs.size());
  frame.outputs.resize(step.outputs.size());
  std::ranges::transform(step.inputs, frame.inputs.begin(), address);
  std::ranges::transform(step.outputs, frame.outputs.begin(), address);
  std::optional<ScopedFloatMode> flushing;
  if (step.kernel->info().flushes_subnormals) flushing.emplace(FloatMode::flushing_denormals());
  step.kernel->run({frame.inputs, frame.outputs, address(step.scratch), state});
}

void Executor::deliver(const RunRequest& request, const Frame& frame) const {
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    Tensor& output = request.outputs[i];
    std::byte* address = frame.addresses[plan_.results[i]];
    if (output.raw_data() == address) continue;
    const Tensor result = Tensor::view(output.type(), address, output.shape());
    output.is_on_host() ? copy_elements(result, output) : upload(result, output, request.lane->queue());
  }
}

}  // namespace graphopt::runtime
