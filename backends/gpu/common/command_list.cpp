#include "gpu/common/command_list.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/overloaded.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {
namespace {

bool conflict(const CommandList::Use& a, const CommandList::Use& b) {
  return (a.access != Access::Read || b.access != Access::Read) && a.span.allocation == b.span.allocation &&
         std::max(a.span.offset, b.span.offset) <
             std::min(a.span.offset + a.span.bytes, b.span.offset + b.span.bytes) &&
         !target::interleave(a.span.offset, a.span.stripes, b.span.offset, b.span.stripes);
}

bool conflict(const CommandList::Entry& a, const CommandList::Entry& b) {
  return std::ranges::any_of(a.uses, [&](const CommandList::Use& use) {
    return std::ranges::any_of(b.uses, [&](const CommandList::Use& other) { return conflict(use, other); });
  });
}

}  // namespace

Span CommandList::add_allocation(size_t bytes) {
  allocations_.push_back({bytes});
  return {allocations_.size() - 1, 0, bytes};
}

Span CommandList::weight_span(const UploadedWeight& weight) {
  const auto [known, is_new] = weights_.try_emplace(weight.memory.get(), allocations_.size());
  if (is_new) allocations_.push_back({weight.bytes, weight.memory});
  return {known->second, 0, weight.bytes};
}

Span CommandList::fault_span(std::string message) {
  if (faults_.empty()) fault_allocation_ = add_allocation(0).allocation;
  faults_.push_back(std::move(message));
  allocations_[fault_allocation_].bytes = fault_flags().bytes;
  return {fault_allocation_, fault_flags().bytes - sizeof(int32_t), sizeof(int32_t)};
}

void CommandList::add_step(size_t step, const Kernel& kernel, const StepMemory& memory,
                           const std::string& context) {
  for (const Launch& launch : kernel.sequence().launches) {
    Entry entry{step, launch.label};
    for (const Parameter& parameter : launch.parameters) {
      const Span span = std::visit(
          Overloaded{[&](Input input) { return memory.inputs[input.index]; },
                     [&](Output output) { return memory.outputs[output.index]; },
                     [&](Scratch part) {
                       return Span{memory.scratch.allocation, memory.scratch.offset + part.offset,
                                   part.bytes};
                     },
                     [&](const Weight&) { return weight_span(kernel.weight(parameter)); },
                     [&](Fault) { return fault_span(text("{}: {}", context, kernel.sequence().fault)); }},
          parameter.operand);
      allocations_[span.allocation].is_read |= parameter.access != Access::Write;
      allocations_[span.allocation].is_written |= parameter.access != Access::Read;
      entry.uses.push_back({span, parameter.access});
    }
    if (const auto* library_call = std::get_if<DeviceKernelPtr>(&launch.kernel)) {
      entry.kernel = *library_call;
    } else {
      unlinked_[entries_.size()] = &launch;
    }
    entries_.push_back(std::move(entry));
  }
}

void CommandList::link(const Binaries& binaries) {
  for (const auto& [entry, launch] : std::exchange(unlinked_, {}))
    entries_[entry].kernel = binaries.kernel(*launch);
}

std::vector<std::vector<size_t>> find_dependencies(std::span<const CommandList::Entry> entries) {
  constexpr size_t kBits = 64;
  std::vector<std::vector<size_t>> direct(entries.size());
  std::vector<std::vector<uint64_t>> ancestors(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    std::vector<uint64_t>& known = ancestors[i];
    known.resize(divide_up(i, kBits));
    // From the nearest back, so that whatever it implies is known by the time that it is reached.
    for (size_t earlier = i; earlier-- > 0;) {
      const uint64_t bit = uint64_t{1} << (earlier % kBits);
      if ((known[earlier / kBits] & bit) != 0 || !conflict(entries[earlier], entries[i])) continue;
      direct[i].push_back(earlier);
      known[earlier / kBits] |= bit;
      std::ranges::transform(ancestors[earlier], known, known.begin(), std::bit_or{});
    }
    std::ranges::reverse(direct[i]);
  }
  return direct;
}

}  // namespace graphopt::gpu
