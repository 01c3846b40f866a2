#include "target/host_executable.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>

#include <absl/cleanup/cleanup.h>
#include "base/fail.h"
#include "platform/float_mode.h"
#include "platform/interruption.h"
#include "target/tasks.h"
#include "tensor/elements.h"
#include "threading/synchronization_cost.h"
#include "threading/ticket.h"
#include "threading/workers.h"

namespace graphopt::target {
namespace {

constexpr size_t kPrefetchDistance = 4;

// Kernels write only to outputs and scratch, so one table of addresses can serve for read-only memory too.
std::byte* address_of(const Tensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.raw_data()));
}

/// Copies a result that no step has computed in the caller's tensor, such as a view of an input.
void deliver(const std::byte* result, Tensor& output, StreamContext& stream, int threads) {
  constexpr double kBytesPerMicrosecond = 15'000;
  const size_t bytes = output.byte_size();
  const size_t parts = threads_worth(static_cast<double>(bytes) / kBytesPerMicrosecond, threads);
  const auto* given = static_cast<const std::byte*>(output.raw_data());
  if (parts <= 1 || !output.is_on_host() ||
      (std::less()(result, given + bytes) && std::less()(given, result + bytes)))
    return stream.copy(Tensor::view(output.type(), result, output.shape()), output);
  auto* to = static_cast<std::byte*>(output.mutable_raw_data());
  Workers(static_cast<int>(parts)).split(bytes, 1, [&](size_t begin, size_t end) {
    std::memcpy(to + begin, result + begin, end - begin);
  });
}

}  // namespace

void before_step(const RunOptions& options) {
  const ScopedInterruption interruption({options.cancel, options.deadline});
  Ticket::wait([] { check_interruption(); });
  check_interruption();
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
      computed_(plan.sizes.is_empty() ? 0 : plan.buffers.size()) {
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    if (buffer.is_on_device) continue;
    if (buffer.space == MemorySpace::Constant) addresses_[i] = address_of(buffer.constant);
    if (buffer.space == MemorySpace::Input || buffer.space == MemorySpace::Output)
      callers_buffers_.push_back(i);
  }
  for (const ir::Output& output : plan.graph.outputs()) results_.push_back(&binding_.fact(*output.value));
  for (const StepRange group : plan.groups) {
    members_.resize(std::max(members_.size(), group.size()));
    // So that no task allocates.
    for (size_t i = 0; i < group.size(); ++i) {
      members_[i].arguments.inputs.reserve(plan.steps[group.begin + i].inputs.size());
      members_[i].arguments.outputs.reserve(plan.steps[group.begin + i].outputs.size());
    }
  }
}

bool HostBindings::bind(const Invocation& call, absl::FunctionRef<bool(size_t)> is_used_on_host) {
  release_copies();
  if (!binding_.bind({[&](size_t input) -> const Shape& { return call.inputs[input]->shape(); },
                      [&](size_t input) -> const Tensor& { return *call.inputs[input]; }}))
    return false;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (i + kPrefetchDistance < results_.size()) __builtin_prefetch(results_[i + kPrefetchDistance]);
    if (call.placer != nullptr && !call.outputs[i]) call.outputs[i] = (*call.placer)(i, results_[i]->type);
    prepare_output(plan_.graph.outputs()[i].name, results_[i]->type, call.outputs[i]);
  }
  place_buffers(call.stream.host_arena().reserve(binding_.arena_bytes()));
  for (const size_t buffer : callers_buffers_) bind_callers_tensor(buffer, call, is_used_on_host(buffer));
  return true;
}

void HostBindings::place_buffers(std::byte* arena) {
  const bool is_resized = binding_.version() != placed_version_;
  if (!is_resized && arena == arena_) return;
  const bool keeps_derived = binding_.keeps_derived();
  std::byte* derived =
      is_resized && binding_.derived_bytes() > 0 ? derived_.reserve(binding_.derived_bytes()) : nullptr;
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    const Buffer& buffer = plan_.buffers[i];
    if (buffer.is_on_device) continue;
    if (buffer.space == MemorySpace::Arena || (buffer.space == MemorySpace::Derived && !keeps_derived)) {
      addresses_[i] = arena + binding_.position(i);
    } else if (is_resized && buffer.space == MemorySpace::Derived) {
      addresses_[i] = derived != nullptr ? derived + binding_.position(i) : arena;
    } else if (is_resized && buffer.space == MemorySpace::Sizes) {
      addresses_[i] = address_of(computed_[i] = binding_.fact(*buffer.value).known_tensor());
    }
  }
  arena_ = arena;
  placed_version_ = binding_.version();
}

// Memory that the host's kernels cannot use, being misaligned or on the device, goes through a copy.
void HostBindings::bind_callers_tensor(size_t buffer, const Invocation& call, bool is_used_on_host) {
  const size_t position = plan_.buffers[buffer].position;
  const bool is_input = plan_.buffers[buffer].space == MemorySpace::Input;
  const Tensor& given = is_input ? *call.inputs[position] : call.outputs[position];
  const bool needs_copy = given.is_on_host() ? !is_aligned(given) : is_used_on_host;
  if (needs_copy) {
    copies_.push_back(Tensor::uninitialized(given.type(), given.shape()));
    if (is_input) call.stream.copy(given, copies_.back());
  }
  addresses_[buffer] = address_of(needs_copy ? copies_.back() : given);
}

void HostBindings::run_steps(const Invocation& call) {
  std::ranges::fill(call.step_times, 0);
  if (!plan_.loop) return run_range({0, plan_.steps.size()}, call);
  const StepRange loop = plan_.loop->steps;
  run_range({0, loop.begin}, call);
  for (size_t i = 0; i < binding_.calls(loop.begin); ++i) {
    iteration_ = i;
    run_range(loop, call);
  }
  run_range({loop.end, plan_.steps.size()}, call);
}

void HostBindings::run_range(StepRange steps, const Invocation& call) {
  const std::vector<StepRange>& groups = plan_.groups;
  size_t group = std::ranges::lower_bound(groups, steps.begin, {}, &StepRange::begin) - groups.begin();
  for (size_t step = steps.begin; step < steps.end;) {
    before_step(call.options);
    if (step + kPrefetchDistance < steps.end) prefetch_step(step + kPrefetchDistance);
    const bool starts_group = group < groups.size() && groups[group].begin == step;
    if (const auto microseconds = starts_group ? binding_.group_microseconds(group) : std::nullopt) {
      run_group(groups[group], *microseconds, call.step_times);
      step = groups[group].end;
    } else if (call.step_times.empty()) {
      run_step(step++);
    } else {
      const Stopwatch stopwatch;
      run_step(step);
      call.step_times[step++] += stopwatch.milliseconds();
    }
    if (starts_group) ++group;
  }
}

// In a long graph of small steps, each would begin by waiting for its kernel and its constants.
void HostBindings::prefetch_step(size_t index) const {
  const Step& step = plan_.steps[index];
  const auto* kernel = reinterpret_cast<const std::byte*>(step.kernel.get());
  for (size_t offset = 0; offset <= sizeof(Kernel); offset += kAlignment) __builtin_prefetch(kernel + offset);
  if (step.inputs.size() > kPrefetchDistance) return;
  for (const size_t buffer : step.inputs) __builtin_prefetch(address(buffer));
}

void HostBindings::run_group(StepRange group, double microseconds, std::span<double> step_times) {
  const std::span members = std::span(members_).first(group.size());
  const auto run_member = [&](size_t index) {
    Member& member = members[index];
    const Stopwatch stopwatch;
    try {
      call_kernel(group.begin + index, member.arguments, 1);
      member.error = nullptr;
    } catch (...) {
      member.error = std::current_exception();
    }
    if (!step_times.empty()) member.milliseconds = stopwatch.milliseconds();
  };
  BoundKernel side_by_side =
      Phase{.tasks = group.size(),
            .microseconds = microseconds,
            .run = [&run_member](const KernelCall& /*call*/, const Task& task) { run_member(task.index); }};
  const Stopwatch stopwatch;
  run_phases(side_by_side, {}, plan_.threads);

  // The first step's error is thrown, as on one thread.
  if (const auto failed =
          std::ranges::find_if(members, [](const Member& each) { return each.error != nullptr; });
      failed != members.end()) {
    try {
      std::rethrow_exception(std::exchange(failed->error, nullptr));
    } catch (...) {
      rethrow_blaming_input(binding_.describe(group.begin + (failed - members.begin())));
    }
  }
  if (step_times.empty()) return;

  // The steps share the time that has passed, so that a profile adds up to the run.
  const double elapsed = stopwatch.milliseconds();
  double busy = 0;
  for (const Member& member : members) busy += member.milliseconds;
  for (size_t i = 0; i < members.size() && busy > 0; ++i)
    step_times[group.begin + i] += elapsed * members[i].milliseconds / busy;
}

bool HostBindings::has_current_derived() const {
  return binding_.keeps_derived() && binding_.version() == finished_version_;
}

void HostBindings::run_step(size_t index) {
  const Step& step = plan_.steps[index];
  if (step.is_view || (step.is_derived && has_current_derived())) return;
  try {
    call_kernel(index, arguments_, plan_.threads);
  } catch (...) {
    rethrow_blaming_input(binding_.describe(index));
  }
}

void HostBindings::call_kernel(size_t index, Arguments& arguments, int threads) {
  const Step& step = plan_.steps[index];
  const auto lookup = [&](size_t buffer) { return address(buffer); };
  arguments.inputs.resize(step.inputs.size());
  arguments.outputs.resize(step.outputs.size());
  std::ranges::transform(step.inputs, arguments.inputs.begin(), lookup);
  std::ranges::transform(step.outputs, arguments.outputs.begin(), lookup);
  std::optional<ScopedFloatMode> flushing;
  if (step.kernel->info().flushes_subnormals) flushing.emplace(FloatMode::flushing_denormals());
  run_phases(binding_.kernel(index), {arguments.inputs, arguments.outputs, address(step.scratch)}, threads);
}

void HostBindings::finish(const Invocation& call) {
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    Tensor& output = call.outputs[i];
    std::byte* result = address(plan_.results[i]);
    if (output.raw_data() != result) deliver(result, output, call.stream, plan_.threads);
  }
  release_copies();
  finished_version_ = binding_.version();
  if (call.observer != nullptr) (*call.observer)(binding_);
}

bool HostExecutable::run(const Invocation& call) const {
  const ScopedFloatMode mode(FloatMode::standard());
  auto loan = bindings_.borrow([&] { return HostBindings(plan()); });
  HostBindings& host = *loan;
  const absl::Cleanup release = [&] { host.release_copies(); };
  if (!host.bind(call, [](size_t /*buffer*/) { return true; })) return false;
  host.run_steps(call);
  host.finish(call);
  return true;
}

}  // namespace graphopt::target
