#include "target/binding.h"

#include <algorithm>

#include "base/fail.h"
#include "base/rounding.h"
#include "platform/interruption.h"
#include "platform/memory.h"
#include "target/serial_time.h"
#include "target/tasks.h"

namespace graphopt::target {
namespace {

constexpr size_t kMostKeptDerivedBytes = size_t{2} << 20;

size_t end_after(size_t start, size_t bytes) {
  const size_t end = start + round_up(bytes, kAlignment);
  if (end > SIZE_MAX / 2) fail(ErrorCode::OutOfMemory, "the tensors need more memory than can be addressed");
  return end;
}

}  // namespace

Binding::Binding(const Plan& plan)
    : plan_(plan),
      sizes_(plan.graph, plan.sizes),
      aliases_(plan.aliases()),
      kernels_(plan.steps.size()),
      serial_times_(plan.steps.size()),
      places_(plan.buffers.size()),
      positions_(plan.buffers.size()),
      bytes_(plan.buffers.size()),
      windows_(plan.buffers.size()),
      group_times_(plan.groups.size()),
      blocks_(plan.host_arena.size()) {
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    places_[i].root = i;
    bytes_[i] = buffer.bytes;
    if (const std::optional<size_t> slot = sizes_.slot_of(buffer.value)) free_buffers_.emplace_back(i, *slot);
    if (buffer.space == MemorySpace::Derived) derived_.push_back(i);
  }
  if (plan.sizes.is_empty()) return;
  const auto is_window = [&](size_t buffer) { return buffer != kNoBuffer && plan.buffers[buffer].is_window; };
  free_steps_.reserve(plan.steps.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    if (!needs_binding(step)) continue;
    BoundSizes::Slots slots = sizes_.slots_of(*step.node);
    const bool reads_windows = std::ranges::any_of(step.inputs, is_window);
    if (reads_windows || !slots.empty())
      free_steps_.push_back({i, operands(i), std::move(slots), reads_windows});
  }
}

bool Binding::bind(const RunInputs& inputs) {
  const std::optional<bool> was_served = std::exchange(is_served_, std::nullopt);
  const bool is_intact = was_served.value_or(false);
  if (!is_intact) sizes_.forget();
  if (!sizes_.set_inputs(inputs) && was_served) return *(is_served_ = was_served);
  const ScopedInterruption uninterrupted({});  // A refusal is remembered, so it must not be a cancellation.
  ++version_;
  if (!sizes_.compute() || !(is_intact ? bind_changed_kernels() : bind_all_kernels()))
    return *(is_served_ = false);
  for (const auto& [buffer, slot] : free_buffers_) bytes_[buffer] = sizes_.bytes(slot);
  schedule_steps();
  stack_blocks();
  place_derived();
  return *(is_served_ = place_aliases());
}

Operands Binding::operands(size_t step) const {
  Operands operands(*plan_.steps[step].node,
                    [&](const ir::Value& value) -> const ir::Fact& { return fact(value); });
  set_strides(plan_.steps[step], operands);
  return operands;
}

std::string Binding::describe(size_t step) const {
  const ir::Node& node = *plan_.steps[step].node;
  return node.is_static() ? ir::describe(node) : ir::describe(operands(step).isolate().nodes().front());
}

bool Binding::needs_binding(const Step& step) const {
  return !step.is_view || (step.kernel->info().cuts_windows && plan_.buffers[step.outputs[0]].is_window);
}

void Binding::set_strides(const Step& step, Operands& operands) const {
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.inputs[i] != kNoBuffer && windows_[step.inputs[i]].window != nullptr)
      operands.set_strides(i, windows_[step.inputs[i]].window->strides);
  }
}

bool Binding::bind_all_kernels() {
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    if (needs_binding(plan_.steps[i]) && !bind_kernel(i, operands(i))) return false;
  }
  return true;
}

bool Binding::bind_changed_kernels() {
  const auto is_new_window = [&](size_t buffer) {
    return buffer != kNoBuffer && windows_[buffer].version == version_;
  };
  for (FreeStep& free : free_steps_) {
    const Step& step = plan_.steps[free.index];
    if (!sizes_.has_changed(free.slots) &&
        !(free.reads_windows && std::ranges::any_of(step.inputs, is_new_window)))
      continue;
    if (free.reads_windows) set_strides(step, free.operands);
    if (!bind_kernel(free.index, free.operands)) return false;
  }
  return true;
}

bool Binding::bind_kernel(size_t index, const Operands& operands) {
  const Step& step = plan_.steps[index];
  std::optional<BoundKernel> bound =
      guarded([&] { return describe(index); }, [&] { return step.kernel->bind(operands); });
  if (!bound) return false;
  kernels_[index].phases.clear();  // They may borrow from the delegate.
  const BoundKernel& kernel = kernels_[index] = *std::move(bound);
  if (step.is_view) {
    for (size_t i = 0; i < step.outputs.size(); ++i)
      windows_[step.outputs[i]] = {&kernel.windows.at(i), version_};
    return true;
  }
  if (const size_t scratch = total_scratch_bytes(kernel, plan_.threads); step.scratch != kNoBuffer) {
    bytes_[step.scratch] = scratch;
  } else if (scratch > 0) {
    fail(ErrorCode::Internal, "{}: it wants scratch memory that was not planned", describe(index));
  }
  if (step.serial_microseconds)
    serial_times_[index] = serial_microseconds(*step.kernel, kernel, operands, plan_.threads);
  return true;
}

void Binding::schedule_steps() {
  if (plan_.loop) iterations_ = fact(*plan_.loop->batch).type.dims()[0].value() / plan_.loop->images;
  for (size_t i = 0; i < plan_.groups.size(); ++i) {
    const StepRange group = plan_.groups[i];
    bool all_are_serial = true;
    double total = 0;
    for (size_t step = group.begin; step < group.end; ++step) {
      all_are_serial &= serial_times_[step].has_value();
      total += serial_times_[step].value_or(0);
    }
    const bool gains = all_are_serial && is_worth_a_barrier(group.size(), total, plan_.threads);
    group_times_[i] = gains ? std::optional(total) : std::nullopt;
  }
}

bool Binding::place_aliases() {
  for (const size_t alias : aliases_) {
    const Buffer& buffer = plan_.buffers[alias];
    const std::optional<int64_t> offset = buffer.is_window
                                              ? static_cast<int64_t>(windows_[alias].window->offset)
                                              : sizes_.value_of(buffer.offset_in_parent);
    if (!offset) return false;
    const Place& parent = places_[buffer.parent];
    places_[alias] = {parent.root, parent.offset + *offset, buffer.advances ? bytes_[alias] : parent.stride};
  }
  return true;
}

size_t Binding::bytes_of(const StackedBlock& block) const {
  size_t bytes = 0;
  for (const size_t buffer : block.buffers) bytes = std::max(bytes, bytes_[buffer]);
  return bytes;
}

std::optional<size_t> Binding::start_in_gap(const StackedBlock& block, size_t bytes) const {
  for (const auto& [below, above] : block.gaps) {
    const size_t start = below ? blocks_[*below].end : 0;
    if (end_after(start, bytes) <= blocks_[above].start) return start;
  }
  return std::nullopt;
}

void Binding::stack_blocks() {
  arena_bytes_ = 0;
  for (size_t i = 0; i < plan_.host_arena.size(); ++i) {
    const StackedBlock& block = plan_.host_arena[i];
    const size_t bytes = bytes_of(block);
    size_t top = 0;
    for (const size_t below : block.below) top = std::max(top, blocks_[below].end);
    const std::optional<size_t> lower = bytes > 0 ? start_in_gap(block, bytes) : std::nullopt;
    blocks_[i] = {top, lower ? top : end_after(top, bytes)};
    for (const size_t buffer : block.buffers) positions_[buffer] = lower.value_or(top);
    arena_bytes_ = std::max(arena_bytes_, blocks_[i].end);
  }
}

void Binding::place_derived() {
  derived_bytes_ = 0;
  for (const size_t buffer : derived_)
    derived_bytes_ = end_after(positions_[buffer] = derived_bytes_, bytes_[buffer]);
  keeps_derived_ = derived_bytes_ <= kMostKeptDerivedBytes;
  if (keeps_derived_) return;
  for (const size_t buffer : derived_) positions_[buffer] += arena_bytes_;
  arena_bytes_ = end_after(arena_bytes_, std::exchange(derived_bytes_, 0));
}

std::vector<ArenaBlock> Binding::arena_blocks() const {
  std::vector<ArenaBlock> blocks;
  for (const StackedBlock& block : plan_.host_arena) {
    const size_t first = block.buffers.front();
    const bool is_scratch = plan_.buffers[first].value == nullptr;
    if (!is_scratch || bytes_[first] > 0)
      blocks.push_back({positions_[first], bytes_of(block), block.first_step, block.last_step, is_scratch});
  }
  if (!keeps_derived_) {
    for (const size_t buffer : derived_)
      blocks.push_back({positions_[buffer], bytes_[buffer], 0, plan_.steps.size() - 1, false});
  }
  std::ranges::stable_sort(blocks, {}, &ArenaBlock::first_step);
  return blocks;
}

}  // namespace graphopt::target
