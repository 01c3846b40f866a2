#include "compile/memory_planner.h"

#include <algorithm>
#include <numeric>

#include "compile/arena_layout.h"
#include "compile/skyline.h"
#include "tensor/sizes.h"

namespace graphopt::compiler {
namespace {

/// Plans the root buffers of one arena. Each lives as long as any alias of it.
class MemoryPlanner {
 public:
  MemoryPlanner(target::Plan& plan, bool is_on_device, size_t alignment)
      : plan_(plan),
        is_on_device_(is_on_device),
        alignment_(alignment),
        last_use_(plan.buffers.size()),
        slots_(plan.buffers.size(), target::kNoBuffer) {
    for (size_t now = 0; now < plan.steps.size(); ++now) {
      for (const size_t buffer : plan.steps[now].inputs) {
        if (buffer != target::kNoBuffer) last_use_[root(buffer)] = now;
      }
    }
  }

  size_t run(bool reuse) {
    for (size_t now = 0; now < plan_.steps.size(); ++now) {
      const target::Step& step = plan_.steps[now];
      if (reuse) update_in_place(step, now);
      for (const size_t buffer : step.outputs) open(root(buffer), now);
      if (!step.is_view) open(step.scratch, now);
    }
    const ArenaLayout layout = reuse ? pack_arena(lifetimes_) : stack_arena(lifetimes_);
    std::vector<std::pair<size_t, size_t>> extents;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!is_in_arena(i) || slots_[root(i)] == target::kNoBuffer) continue;
      target::Buffer& buffer = plan_.buffers[i];
      const target::BufferOffset place = plan_.root_of(i);
      buffer.position = layout.offsets[slots_[place.buffer]] + place.offset.typical();
      if (place.buffer == i && buffer.bytes > 0)
        extents.emplace_back(buffer.position, buffer.position + buffer.bytes);
    }
    is_on_device_ ? record_blocks(layout) : record_stacking(layout, reuse);
    return count_overlapping(std::move(extents));
  }

 private:
  bool is_in_arena(size_t buffer) const {
    return buffer != target::kNoBuffer && plan_.buffers[root(buffer)].space == target::MemorySpace::Arena &&
           plan_.buffers[buffer].is_on_device == is_on_device_;
  }

  size_t root(size_t buffer) const {
    return buffer == target::kNoBuffer ? buffer : plan_.root_of(buffer).buffer;
  }

  void open(size_t buffer, size_t now) {
    if (!is_in_arena(buffer) || slots_[buffer] != target::kNoBuffer) return;
    slots_[buffer] = lifetimes_.size();
    const size_t bytes = round_up(plan_.buffers[buffer].bytes, alignment_);
    lifetimes_.push_back({bytes, now, std::max(now, last_use_[buffer])});
  }

  /// Lets the first output continue the life of an input that dies here, if the kernel allows it.
  void update_in_place(const target::Step& step, size_t now) {
    const std::vector<size_t>& allowed = step.kernel->info().overwritable_inputs;
    const size_t output = step.outputs[0];
    for (const size_t index : allowed) {
      const size_t input = step.inputs[index];
      if (!is_in_arena(input) || !is_in_arena(output) || last_use_[input] != now) continue;
      if (root(input) != input || root(output) != output) continue;
      // Another input may be a view of the same memory that is read in another order.
      const auto allowed_reads = std::ranges::count(allowed, input, [&](size_t i) { return step.inputs[i]; });
      if (std::ranges::count(step.inputs, input, [&](size_t buffer) { return root(buffer); }) !=
          allowed_reads)
        continue;
      slots_[output] = slots_[input];
      lifetimes_[slots_[output]].last_step = std::max(now, last_use_[output]);
      return;
    }
  }

  /// The layout for the typical sizes decides which block lies on which, and each run stacks them so. Scratch
  /// memory of unknown size goes on top, where it moves nothing else.
  void record_stacking(const ArenaLayout& layout, bool reuse) {
    std::vector<size_t> order(lifetimes_.size());
    std::iota(order.begin(), order.end(), size_t{0});
    std::ranges::stable_sort(order, {}, [&](size_t slot) {
      return lifetimes_[slot].bytes == 0 ? SIZE_MAX : layout.offsets[slot];
    });
    std::vector<size_t> block_of(lifetimes_.size());
    Skyline skyline;
    for (const size_t slot : order) {
      const auto [bytes, first, last] = lifetimes_[slot];
      block_of[slot] = plan_.host_arena.size();
      plan_.host_arena.push_back(
          {.below = reuse ? skyline.cover(first, last, block_of[slot]) : skyline.cover(0, 0, block_of[slot]),
           .first_step = first,
           .last_step = last});
    }
    for (size_t buffer = 0; buffer < slots_.size(); ++buffer) {
      if (slots_[buffer] != target::kNoBuffer)
        plan_.host_arena[block_of[slots_[buffer]]].buffers.push_back(buffer);
    }
  }

  void record_blocks(const ArenaLayout& layout) {
    plan_.device_arena_bytes = layout.bytes;
    for (size_t slot = 0; slot < lifetimes_.size(); ++slot) {
      const auto [bytes, first, last] = lifetimes_[slot];
      const size_t scratch = plan_.steps[first].scratch;
      const bool is_scratch = scratch != target::kNoBuffer && slots_[scratch] == slot;
      plan_.device_arena.push_back({layout.offsets[slot], bytes, first, last, is_scratch, true});
    }
  }

  static size_t count_overlapping(std::vector<std::pair<size_t, size_t>> extents) {
    std::ranges::sort(extents);
    size_t count = 0;
    size_t covered = 0;
    for (const auto& [begin, end] : extents) {
      if (begin < covered) ++count;
      covered = std::max(covered, end);
    }
    return count;
  }

  target::Plan& plan_;
  bool is_on_device_;
  size_t alignment_;
  std::vector<size_t> last_use_;  // For each buffer.
  std::vector<size_t> slots_;     // For each buffer, its lifetime's number.
  std::vector<Lifetime> lifetimes_;
};

}  // namespace

size_t plan_memory(target::Plan& plan, const target::DeviceApi& device, bool reuse) {
  const size_t on_host = MemoryPlanner(plan, false, 1).run(reuse);
  return on_host + MemoryPlanner(plan, true, device.alignment()).run(reuse);
}

}  // namespace graphopt::compiler
