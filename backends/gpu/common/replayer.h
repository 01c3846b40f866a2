#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gpu/common/command_list.h"

namespace graphopt::gpu {

/// Consecutive entries of a command list, which are recorded together.
struct CommandRange {
  size_t begin;
  size_t end;
};

/// A command list with memory of its own, recorded on one queue. The queue and the arena outlive it, and the
/// queue must have finished before it is destroyed.
class Replayer {
 public:
  Replayer(std::shared_ptr<const CommandList> command_list, std::span<const CommandRange> ranges,
           const Driver& driver, Queue& queue, void* arena);

  Region region(Span span) const { return {handles_[span.allocation], span.offset, span.bytes}; }
  void replay(size_t range);

  /// Waits for the queue, and throws if a kernel has set its fault flag.
  void finish();

  /// Waits for the queue after a failure, and clears the fault flags.
  void abandon() noexcept;

 private:
  std::unique_ptr<Recording> record(CommandRange range) const;
  void clear_faults();

  std::shared_ptr<const CommandList> command_list_;
  Queue& queue_;
  std::vector<Memory> owned_;
  std::vector<void*> handles_;
  std::shared_ptr<std::byte> flags_;
  bool are_flags_stale_ = true;
  std::vector<std::unique_ptr<Recording>> recordings_;
};

}  // namespace graphopt::gpu
