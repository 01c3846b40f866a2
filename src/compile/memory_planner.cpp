#include "compile/memory_planner.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compile/arena_layout.h"
#include "compile/skyline.h"
#include "tensor/sizes.h"

namespace graphopt::compiler {
namespace {

/// When each root buffer is in use. It lives as long as any alias of it.
class Liveness {
 public:
  explicit Liveness(const target::Plan& plan)
      : plan_(plan), roots_(plan.roots()), uses_(plan.buffers.size()), together_(plan.steps.size()) {
    for (size_t now = 0; now < plan.steps.size(); ++now) {
      const target::Step& step = plan.steps[now];
      for (const size_t buffer : step.inputs) note_use(buffer, now);
      for (const size_t buffer : step.outputs) note_use(buffer, now);
      note_use(step.scratch, now);
      together_[now] = {now, now + 1};
    }
    for (const target::StepRange group : plan.groups)
      std::fill_n(together_.begin() + static_cast<int64_t>(group.begin), group.size(), group);
  }

  const target::BufferOffset& place(size_t buffer) const { return roots_[buffer]; }

  /// From the first step that may write it to the last that may read it.
  target::StepRange life(size_t root) const {
    const Uses& uses = uses_[root];
    const target::StepRange life{together_[uses.first].begin, together_[uses.last].end};
    if (!outlives_iteration(root)) return life;
    return {std::min(life.begin, loop().begin), std::max(life.end, loop().end)};
  }

  /// Whether no later step reads it, and none that may run beside this one.
  bool dies_in(size_t root, size_t now) const {
    const Uses& uses = uses_[root];
    return uses.last == now && uses.before_last < together_[now].begin &&
           !(outlives_iteration(root) && loop().contains(now));
  }

 private:
  struct Uses {
    size_t first = SIZE_MAX;
    size_t before_last = 0;
    size_t last = 0;
    bool in_loop = false;
    bool outside_iteration = false;
  };

  target::StepRange loop() const { return plan_.loop ? plan_.loop->steps : target::StepRange(); }

  bool outlives_iteration(size_t root) const { return uses_[root].in_loop && uses_[root].outside_iteration; }

  void note_use(size_t buffer, size_t now) {
    if (buffer == target::kNoBuffer) return;
    Uses& uses = uses_[roots_[buffer].buffer];
    uses.first = std::min(uses.first, now);
    if (uses.last != now) uses.before_last = std::exchange(uses.last, now);
    uses.in_loop |= loop().contains(now);
    uses.outside_iteration |= !loop().contains(now) || plan_.buffers[buffer].advances;
  }

  const target::Plan& plan_;
  std::vector<target::BufferOffset> roots_;  // For each buffer.
  std::vector<Uses> uses_;                   // For each root.
  std::vector<target::StepRange> together_;  // For each step, those that may run at the same time.
};

/// Plans the root buffers of one arena.
class MemoryPlanner {
 public:
  MemoryPlanner(target::Plan& plan, const Liveness& liveness, bool is_on_device, size_t alignment)
      : plan_(plan),
        liveness_(liveness),
        is_on_device_(is_on_device),
        alignment_(alignment),
        slots_(plan.buffers.size(), target::kNoBuffer) {}

  size_t run(bool reuse) {
    for (size_t now = 0; now < plan_.steps.size(); ++now) {
      const target::Step& step = plan_.steps[now];
      if (reuse) update_in_place(step, now);
      for (const size_t buffer : step.outputs) open(root(buffer));
      if (!step.is_view) open(step.scratch);
    }
    const ArenaLayout layout = reuse ? pack_arena(lifetimes_) : stack_arena(lifetimes_);
    std::vector<std::pair<size_t, size_t>> extents;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!is_in_arena(i) || slots_[root(i)] == target::kNoBuffer) continue;
      target::Buffer& buffer = plan_.buffers[i];
      const target::BufferOffset& place = liveness_.place(i);
      buffer.position = layout.offsets[slots_[place.buffer]] + place.offset.typical();
      if (place.buffer == i && buffer.bytes > 0)
        extents.emplace_back(buffer.position, buffer.position + buffer.bytes);
    }
    is_on_device_ ? record_blocks(layout) : record_stacking(layout, reuse);
    if (!is_on_device_ && reuse && !plan_.sizes.is_empty()) record_gaps();
    return count_overlapping(std::move(extents));
  }

 private:
  bool is_in_arena(size_t buffer) const {
    return buffer != target::kNoBuffer && plan_.buffers[root(buffer)].space == target::MemorySpace::Arena &&
           plan_.buffers[buffer].is_on_device == is_on_device_;
  }

  size_t root(size_t buffer) const {
    return buffer == target::kNoBuffer ? buffer : liveness_.place(buffer).buffer;
  }

  void open(size_t buffer) {
    if (!is_in_arena(buffer) || slots_[buffer] != target::kNoBuffer) return;
    slots_[buffer] = lifetimes_.size();
    const target::StepRange life = liveness_.life(buffer);
    lifetimes_.push_back({round_up(plan_.buffers[buffer].bytes, alignment_), life.begin, life.end - 1});
  }

  /// Lets the first output continue the life of an input that dies here, if the kernel allows it.
  void update_in_place(const target::Step& step, size_t now) {
    const std::vector<size_t>& allowed = step.kernel->info().overwritable_inputs;
    const size_t output = step.outputs[0];
    if (allowed.empty() || !is_in_arena(output) || root(output) != output) return;
    if (slots_[output] != target::kNoBuffer) return;  // Parts of it have been written already.

    // Another input may be a view of the same memory that is read in another order.
    std::vector<bool> is_allowed(step.inputs.size());
    for (const size_t index : allowed) is_allowed[index] = root(step.inputs[index]) == step.inputs[index];
    std::set<size_t> read_otherwise;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!is_allowed[i]) read_otherwise.insert(root(step.inputs[i]));
    }
    for (const size_t index : allowed) {
      const size_t input = step.inputs[index];
      if (!is_allowed[index] || !is_in_arena(input) || read_otherwise.contains(input) ||
          !liveness_.dies_in(input, now))
        continue;
      slots_[output] = slots_[input];
      Lifetime& lifetime = lifetimes_[slots_[output]];
      lifetime.last_step = std::max(lifetime.last_step, liveness_.life(output).end - 1);
      return;
    }
  }

  /// The layout for the typical sizes decides which block lies on which, and each run stacks them so. Scratch
  /// memory of unknown size goes last, where it moves nothing else.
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

  /// The blocks that are in use at a step lie in the order of their numbers, with gaps where others were or
  /// will be. Scratch memory of unknown size may take one, unless another step runs beside its own.
  void record_gaps() {
    constexpr size_t kMostGaps = 16;
    std::vector<target::StackedBlock>& blocks = plan_.host_arena;
    std::vector<SmallVector<size_t, 2>> starting(plan_.steps.size());
    std::vector<SmallVector<size_t, 2>> ending(plan_.steps.size());
    std::vector<target::StackedBlock*> scratch(plan_.steps.size());
    for (size_t i = 0; i < blocks.size(); ++i) {
      const size_t first = blocks[i].buffers.front();
      if (lifetimes_[slots_[first]].bytes > 0) {
        starting[blocks[i].first_step].push_back(i);
        ending[blocks[i].last_step].push_back(i);
      } else if (plan_.buffers[first].value == nullptr && blocks[i].first_step == blocks[i].last_step) {
        scratch[blocks[i].first_step] = &blocks[i];
      }
    }
    std::set<size_t, std::greater<>> live;  // From the top down.
    for (size_t now = 0; now < plan_.steps.size(); ++now) {
      live.insert(starting[now].begin(), starting[now].end());
      auto block = live.begin();
      while (scratch[now] != nullptr && block != live.end() && scratch[now]->gaps.size() < kMostGaps) {
        const size_t above = *block++;
        scratch[now]->gaps.push_back({block != live.end() ? std::optional(*block) : std::nullopt, above});
      }
      for (const size_t dead : ending[now]) live.erase(dead);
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
  const Liveness& liveness_;
  bool is_on_device_;
  size_t alignment_;
  std::vector<size_t> slots_;  // For each buffer, its lifetime's number.
  std::vector<Lifetime> lifetimes_;
};

}  // namespace

size_t plan_memory(target::Plan& plan, const target::DeviceApi& device, bool reuse) {
  const Liveness liveness(plan);
  const size_t on_host = MemoryPlanner(plan, liveness, false, 1).run(reuse);
  return on_host + MemoryPlanner(plan, liveness, true, device.alignment()).run(reuse);
}

}  // namespace graphopt::compiler
