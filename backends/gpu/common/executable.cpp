#include "gpu/common/executable.h"

#include <algorithm>

#include "gpu/common/execution.h"
#include "platform/float_mode.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {
namespace {

using ActionKind = Executable::Action::Kind;

ActionKind kind_of(const target::Step& step) {
  const ir::Node& node = *step.node;
  if (step.is_view) return ActionKind::Nothing;
  if (!node.op().traits().crosses_devices) return node.is_on_device() ? ActionKind::Launch : ActionKind::Host;
  if (node.output()->type().byte_size() == 0) return ActionKind::Nothing;
  return node.is_on_device() ? ActionKind::Upload : ActionKind::Download;
}

}  // namespace

Executable::Executable(target::Plan plan, const Binaries& program)
    : target::Executable(std::move(plan)), kernels_(program.origin) {
  const auto commands = std::make_shared<CommandList>(this->plan().device_arena_bytes);
  place_buffers(*commands);
  add_steps(commands);
  commands->link(program);
  place_staging();
  find_host_uses();
}

bool Executable::run(const target::Invocation& call) const {
  const ScopedFloatMode mode(FloatMode::standard());
  auto host = bindings_.borrow([&] { return target::HostBindings(plan()); });
  Execution execution(*this, call, *host);
  host->bind(call, [&](size_t buffer) { return is_used_on_host(buffer); });
  target::for_each_step(plan(), call, [&](size_t step) { execution.run_step(step); });
  execution.finish();
  host->finish(call);
  return true;
}

void Executable::place_buffers(CommandList& command_list) {
  spans_.resize(plan().buffers.size());
  for (size_t i = 0; i < spans_.size(); ++i) {
    const target::Buffer& buffer = plan().buffers[i];
    spans_[i] = buffer.space == target::MemorySpace::DeviceIo
                    ? command_list.add_allocation(buffer.bytes)
                    : Span{CommandList::kArena, buffer.position, buffer.bytes};
  }
  const std::vector<target::BufferOffset> roots = plan().roots();
  for (size_t i = 0; i < spans_.size(); ++i) {
    const auto& [outer, offset] = roots[i];
    spans_[i] = {spans_[outer].allocation, spans_[outer].offset + static_cast<size_t>(offset.value()),
                 spans_[i].bytes, plan().buffers[i].stripes};
  }
}

void Executable::add_steps(const std::shared_ptr<CommandList>& command_list) {
  CommandGraph whole{command_list};
  CommandGraph stepwise{command_list};
  bool is_recording = false;
  for (const target::Step& step : plan().steps) {
    Action& action = actions_.emplace_back(Action{kind_of(step)});
    if (action.kind == ActionKind::Upload || action.kind == ActionKind::Download) {
      const bool is_upload = action.kind == ActionKind::Upload;
      action.host_buffer = is_upload ? step.inputs[0] : step.outputs[0];
      action.span = span_of(is_upload ? step.outputs[0] : step.inputs[0]);
    }
    if (action.kind != ActionKind::Launch) {
      is_recording &= action.kind == ActionKind::Nothing;
      continue;
    }
    const auto& kernel = dynamic_cast<const Kernel&>(*step.kernel);
    CommandList::StepMemory memory{.scratch = span_of(step.scratch)};
    // A kernel that was made again after memory was planned, for smaller work-groups, may need more.
    if (const size_t needed = kernel.sequence().scratch_bytes; needed > memory.scratch.bytes)
      memory.scratch = command_list->add_allocation(needed);
    for (const size_t buffer : step.inputs) memory.inputs.push_back(span_of(buffer));
    for (const size_t buffer : step.outputs) memory.outputs.push_back(span_of(buffer));
    const size_t begin = command_list->entries().size();
    command_list->add_step(actions_.size() - 1, kernel, memory, describe(*step.node));
    const size_t end = command_list->entries().size();
    if (begin == end) {
      action.kind = ActionKind::Nothing;
      continue;
    }
    action.own_range = stepwise.ranges.size();
    stepwise.ranges.push_back({begin, end});
    if (!std::exchange(is_recording, true)) {
      action.range = whole.ranges.size();
      whole.ranges.push_back({begin, end});
    }
    whole.ranges.back().end = end;
  }
  whole_ = std::make_shared<const CommandGraph>(std::move(whole));
  stepwise_ = std::make_shared<const CommandGraph>(std::move(stepwise));
}

// The host waits for the device after each run of consecutive downloads, and from then on all staging memory
// is free.
void Executable::place_staging() {
  size_t used = 0;
  bool is_downloading = false;
  for (Action& action : actions_) {
    if (action.kind == ActionKind::Nothing) continue;
    if (is_downloading && action.kind != ActionKind::Download) used = 0;
    is_downloading = action.kind == ActionKind::Download;
    action.staging_offset = used;
    used += round_up(action.span.bytes, kAlignment);
    staging_bytes_ = std::max(staging_bytes_, used);
  }
}

void Executable::find_host_uses() {
  is_used_on_host_.resize(plan().buffers.size());
  const std::vector<target::BufferOffset> roots = plan().roots();
  const auto use = [&](size_t buffer) {
    if (buffer != target::kNoBuffer) is_used_on_host_[roots[buffer].buffer] = true;
  };
  for (const target::Step& step : plan().steps) {
    if (step.kernel->info().is_view) continue;
    if (step.node->op().traits().crosses_devices) {
      if (plan().buffers[step.inputs[0]].space == target::MemorySpace::Output) use(step.inputs[0]);
    } else {
      std::ranges::for_each(step.inputs, use);
      std::ranges::for_each(step.outputs, use);
    }
  }
  for (size_t i = 0; i < plan().results.size(); ++i) {
    const target::Buffer& result = plan().buffers[plan().results[i]];
    if (result.space != target::MemorySpace::Output || result.position != i) use(plan().results[i]);
  }
}

void Executable::add_to(DeviceReport& report) const {
  report.recordings += whole_->ranges.size();
  report.launches += command_list().entries().size();
  report.uploads += std::ranges::count(actions_, ActionKind::Upload, &Action::kind);
  report.downloads += std::ranges::count(actions_, ActionKind::Download, &Action::kind);
  if (!kernels_.empty()) report.kernels = kernels_;
  for (const CommandList::Allocation& allocation : command_list().allocations())
    (allocation.weight ? report.weight_bytes : report.arena_bytes) += allocation.bytes;
}

}  // namespace graphopt::gpu
