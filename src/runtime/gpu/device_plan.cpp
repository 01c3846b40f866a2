#include "runtime/gpu/device_plan.h"

#include <algorithm>

#include "base/sizes.h"
#include "platform/memory.h"

namespace graphopt::runtime {
namespace {

using Kind = DevicePlan::Action::Kind;

Kind kind_of(const Step& step) {
  const ir::Node& node = *step.node;
  if (step.is_view) return Kind::Nothing;
  if (!node.op().traits().crosses_devices) return node.is_on_device() ? Kind::Launch : Kind::Host;
  if (node.output()->type().byte_size() == 0) return Kind::Nothing;
  return node.is_on_device() ? Kind::Upload : Kind::Download;
}

}  // namespace

DevicePlan::DevicePlan(const Plan& plan, const gpu::Backend& backend) : backend_(backend) {
  const auto schedule = std::make_shared<gpu::Schedule>(plan.device_arena_bytes);
  place_buffers(plan, *schedule);
  add_steps(plan, schedule);
  kernels_ = schedule->compile(backend.driver(), backend.cache_dir());
  place_staging();
  find_host_uses(plan);
}

void DevicePlan::place_buffers(const Plan& plan, gpu::Schedule& schedule) {
  spans_.resize(plan.buffers.size());
  for (size_t i = 0; i < spans_.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    spans_[i] = buffer.home == Buffer::Home::Port
                    ? schedule.add_allocation(buffer.bytes)
                    : gpu::Span{gpu::Schedule::kArena, buffer.position, buffer.bytes};
  }
  for (size_t i = 0; i < spans_.size(); ++i) {
    const auto [outer, offset] = outermost(plan.buffers, i);
    spans_[i] = {spans_[outer].allocation, spans_[outer].offset + offset, spans_[i].bytes};
  }
}

void DevicePlan::add_steps(const Plan& plan, const std::shared_ptr<gpu::Schedule>& schedule) {
  gpu::Playlist whole{schedule};
  gpu::Playlist stepwise{schedule};
  bool is_recording = false;
  for (const Step& step : plan.steps) {
    Action& action = actions_.emplace_back(Action{kind_of(step)});
    if (action.kind == Kind::Upload || action.kind == Kind::Download) {
      const bool is_upload = action.kind == Kind::Upload;
      action.host_buffer = is_upload ? step.inputs[0] : step.outputs[0];
      action.span = span_of(is_upload ? step.outputs[0] : step.inputs[0]);
    }
    if (action.kind != Kind::Launch) {
      is_recording &= action.kind == Kind::Nothing;
      continue;
    }
    gpu::Schedule::StepMemory memory{.scratch = span_of(step.scratch)};
    for (const size_t buffer : step.inputs) memory.inputs.push_back(span_of(buffer));
    for (const size_t buffer : step.outputs) memory.outputs.push_back(span_of(buffer));
    const size_t begin = schedule->entries().size();
    schedule->add_step(actions_.size() - 1, dynamic_cast<const gpu::Kernel&>(*step.kernel), memory,
                       describe(*step.node));
    const size_t end = schedule->entries().size();
    if (begin == end) {
      action.kind = Kind::Nothing;
      continue;
    }
    action.own_segment = stepwise.segments.size();
    stepwise.segments.push_back({begin, end});
    if (!std::exchange(is_recording, true)) {
      action.segment = whole.segments.size();
      whole.segments.push_back({begin, end});
    }
    whole.segments.back().end = end;
  }
  whole_ = std::make_shared<const gpu::Playlist>(std::move(whole));
  stepwise_ = std::make_shared<const gpu::Playlist>(std::move(stepwise));
}

// The host waits for the device after each row of downloads, and from then on all staging memory is free.
void DevicePlan::place_staging() {
  size_t used = 0;
  bool is_downloading = false;
  for (Action& action : actions_) {
    if (action.kind == Kind::Nothing) continue;
    if (is_downloading && action.kind != Kind::Download) used = 0;
    is_downloading = action.kind == Kind::Download;
    action.staging_offset = used;
    used += round_up(action.span.bytes, kAlignment);
    staging_bytes_ = std::max(staging_bytes_, used);
  }
}

void DevicePlan::find_host_uses(const Plan& plan) {
  is_used_on_host_.resize(plan.buffers.size());
  const auto use = [&](size_t buffer) {
    if (buffer != kNoBuffer) is_used_on_host_[outermost(plan.buffers, buffer).buffer] = true;
  };
  for (const Step& step : plan.steps) {
    if (step.kernel->info().is_view) continue;
    if (step.node->op().traits().crosses_devices) {
      if (plan.buffers[step.inputs[0]].home == Buffer::Home::Output) use(step.inputs[0]);
    } else {
      std::ranges::for_each(step.inputs, use);
      std::ranges::for_each(step.outputs, use);
    }
  }
  for (size_t i = 0; i < plan.results.size(); ++i) {
    const Buffer& result = plan.buffers[plan.results[i]];
    if (result.home != Buffer::Home::Output || result.position != i) use(plan.results[i]);
  }
}

void DevicePlan::add_to(DeviceReport& report) const {
  report.recordings += whole_->segments.size();
  report.launches += schedule().entries().size();
  report.uploads += std::ranges::count(actions_, Kind::Upload, &Action::kind);
  report.downloads += std::ranges::count(actions_, Kind::Download, &Action::kind);
  if (!kernels_.empty()) report.kernels = kernels_;
  for (const gpu::Schedule::Allocation& allocation : schedule().allocations())
    (allocation.weight ? report.weight_bytes : report.arena_bytes) += allocation.bytes;
}

}  // namespace graphopt::runtime
