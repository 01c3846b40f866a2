#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "gpu/common/binaries.h"
#include "target/stripes.h"

namespace graphopt::gpu {

/// A part of one of a command list's allocations.
struct Span {
  size_t allocation = 0;
  size_t offset = 0;
  size_t bytes = 0;
  target::Stripes stripes;  ///< Which of the bytes are its own.
};

/// A plan's launches with compiled kernels and with memory that is not yet allocated. It holds all that
/// they need, so it may outlive the plan.
class CommandList {
 public:
  static constexpr size_t kArena = 0;

  struct Allocation {
    size_t bytes = 0;
    Memory weight;  ///< Any other is allocated for each concurrent run.
    bool is_read = false;
    bool is_written = false;

    Access access() const { return !is_written ? Access::Read : is_read ? Access::Update : Access::Write; }
  };

  struct Use {
    Span span;
    Access access;
  };

  struct Entry {
    size_t step;
    std::string label;
    std::vector<Use> uses;
    DeviceKernelPtr kernel;
  };

  /// Where a step's tensors are. Those of absent and constant inputs are not looked at.
  struct StepMemory {
    std::vector<Span> inputs;
    std::vector<Span> outputs;
    Span scratch;
  };

  explicit CommandList(size_t arena_bytes) : allocations_{{arena_bytes}} {}

  Span add_allocation(size_t bytes);

  /// The kernel lives until link(). A fault's message starts with `context`.
  void add_step(size_t step, const Kernel& kernel, const StepMemory& memory, const std::string& context);

  /// Takes the generated kernels from their compiled programs.
  void link(const Binaries& binaries);

  const std::vector<Allocation>& allocations() const { return allocations_; }
  const std::vector<Entry>& entries() const { return entries_; }

  /// One int32 for each message. Empty if no launch can fault.
  Span fault_flags() const { return {fault_allocation_, 0, faults_.size() * sizeof(int32_t)}; }
  const std::vector<std::string>& faults() const { return faults_; }

 private:
  Span weight_span(const UploadedWeight& weight);
  Span fault_span(std::string message);

  std::vector<Allocation> allocations_;
  std::vector<Entry> entries_;
  std::map<const void*, size_t> weights_;
  std::map<size_t, const Launch*> unlinked_;  // By entry.
  std::vector<std::string> faults_;
  size_t fault_allocation_ = kArena;
};

/// For each entry, the earlier ones that it must wait for: those that write what it uses, or use what it
/// writes, as happens when a buffer is reused. One that is implied by others is left out.
std::vector<std::vector<size_t>> find_dependencies(std::span<const CommandList::Entry> entries);

}  // namespace graphopt::gpu
