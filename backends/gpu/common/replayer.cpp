#include "gpu/common/replayer.h"

#include <algorithm>

#include "base/fail.h"

namespace graphopt::gpu {

Replayer::Replayer(std::shared_ptr<const Schedule> schedule, std::span<const Segment> segments,
                   const Driver& driver, Queue& queue, void* arena)
    : schedule_(std::move(schedule)), queue_(queue), handles_{arena} {
  for (const Schedule::Allocation& allocation : std::span(schedule_->allocations()).subspan(1)) {
    owned_.push_back(allocation.weight
                         ? allocation.weight
                         : driver.allocate(std::max<size_t>(allocation.bytes, 1), allocation.access()));
    handles_.push_back(owned_.back().get());
  }
  if (!schedule_->faults().empty()) flags_ = driver.allocate_pinned(schedule_->fault_flags().bytes);
  try {
    for (const Segment segment : segments) recordings_.push_back(record(segment));
  } catch (...) {
    finish_quietly(queue_);
    throw;
  }
}

std::unique_ptr<Recording> Replayer::record(Segment segment) const {
  const auto entries = std::span(schedule_->entries()).subspan(segment.begin, segment.end - segment.begin);
  std::vector<std::vector<size_t>> dependencies = find_dependencies(entries);
  std::vector<Command> commands;
  for (const Schedule::Entry& entry : entries) {
    Command command{entry.routine.get(), {}, std::move(dependencies[commands.size()])};
    for (const auto& [span, access] : entry.uses) command.arguments.push_back({region(span), access});
    commands.push_back(std::move(command));
  }
  return queue_.record(commands);
}

void Replayer::clear_faults() {
  std::fill_n(flags_.get(), schedule_->fault_flags().bytes, std::byte{0});
  queue_.upload(flags_.get(), region(schedule_->fault_flags()));
  queue_.finish();
  are_flags_stale_ = false;
}

void Replayer::replay(size_t segment) {
  if (flags_ && are_flags_stale_) clear_faults();
  recordings_[segment]->replay();
}

void Replayer::abandon() noexcept {
  finish_quietly(queue_);
  are_flags_stale_ = true;
}

void Replayer::finish() {
  if (!flags_ || are_flags_stale_) return queue_.finish();
  queue_.download(region(schedule_->fault_flags()), flags_.get());
  queue_.finish();
  for (size_t i = 0; i < schedule_->faults().size(); ++i) {
    if (reinterpret_cast<const int32_t*>(flags_.get())[i] == 0) continue;
    are_flags_stale_ = true;
    fail(ErrorCode::InvalidInput, "{}", schedule_->faults()[i]);
  }
}

}  // namespace graphopt::gpu
