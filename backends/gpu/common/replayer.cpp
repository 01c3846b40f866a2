#include "gpu/common/replayer.h"

#include <algorithm>

#include "base/fail.h"

namespace graphopt::gpu {

Replayer::Replayer(std::shared_ptr<const CommandList> command_list, std::span<const CommandRange> ranges,
                   const Driver& driver, Queue& queue, void* arena)
    : command_list_(std::move(command_list)), queue_(queue), handles_{arena} {
  for (const CommandList::Allocation& allocation : std::span(command_list_->allocations()).subspan(1)) {
    owned_.push_back(allocation.weight
                         ? allocation.weight
                         : driver.allocate(std::max<size_t>(allocation.bytes, 1), allocation.access()));
    handles_.push_back(owned_.back().get());
  }
  if (!command_list_->faults().empty()) flags_ = driver.allocate_pinned(command_list_->fault_flags().bytes);
  try {
    for (const CommandRange range : ranges) recordings_.push_back(record(range));
  } catch (...) {
    finish_quietly(queue_);
    throw;
  }
}

std::unique_ptr<Recording> Replayer::record(CommandRange range) const {
  const auto entries = std::span(command_list_->entries()).subspan(range.begin, range.end - range.begin);
  std::vector<std::vector<size_t>> dependencies = find_dependencies(entries);
  std::vector<Command> commands;
  for (const CommandList::Entry& entry : entries) {
    Command command{entry.kernel.get(), {}, std::move(dependencies[commands.size()])};
    for (const auto& [span, access] : entry.uses) command.arguments.push_back({region(span), access});
    commands.push_back(std::move(command));
  }
  return queue_.record(commands);
}

void Replayer::clear_faults() {
  std::fill_n(flags_.get(), command_list_->fault_flags().bytes, std::byte{0});
  queue_.upload(flags_.get(), region(command_list_->fault_flags()));
  queue_.finish();
  are_flags_stale_ = false;
}

void Replayer::replay(size_t range) {
  if (flags_ && are_flags_stale_) clear_faults();
  recordings_[range]->replay();
}

void Replayer::abandon() noexcept {
  finish_quietly(queue_);
  are_flags_stale_ = true;
}

void Replayer::finish() {
  if (!flags_ || are_flags_stale_) return queue_.finish();
  queue_.download(region(command_list_->fault_flags()), flags_.get());
  queue_.finish();
  for (size_t i = 0; i < command_list_->faults().size(); ++i) {
    if (reinterpret_cast<const int32_t*>(flags_.get())[i] == 0) continue;
    are_flags_stale_ = true;
    fail(ErrorCode::InvalidInput, "{}", command_list_->faults()[i]);
  }
}

}  // namespace graphopt::gpu
