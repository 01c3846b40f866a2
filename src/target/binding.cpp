#include "target/binding.h"

#include <algorithm>

#include "base/fail.h"
#include "base/rounding.h"
#include "platform/memory.h"
#include "target/tasks.h"

namespace graphopt::target {
namespace {

/// Parents come before their children.
std::vector<size_t> aliases_of(const Plan& plan) {
  std::vector<size_t> aliases;
  std::vector<bool> is_listed(plan.buffers.size());
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const size_t listed = aliases.size();
    for (size_t next = i; plan.buffers[next].parent != kNoBuffer && !is_listed[next];
         next = plan.buffers[next].parent) {
      is_listed[next] = true;
      aliases.push_back(next);
    }
    std::reverse(aliases.begin() + static_cast<int64_t>(listed), aliases.end());
  }
  return aliases;
}

size_t end_after(size_t start, size_t bytes) {
  const size_t end = start + round_up(bytes, kAlignment);
  if (end > SIZE_MAX / 2) fail(ErrorCode::OutOfMemory, "the tensors need more memory than can be addressed");
  return end;
}

}  // namespace

Binding::Binding(const Plan& plan)
    : plan_(plan),
      sizes_(plan.graph, plan.sizes),
      kernels_(plan.steps.size()),
      aliases_(aliases_of(plan)),
      positions_(plan.buffers.size()),
      scratch_bytes_(plan.buffers.size()),
      windows_(plan.buffers.size()),
      block_ends_(plan.host_arena.size()) {
  for (size_t i = 0; i < plan.buffers.size(); ++i) places_.push_back({i, 0});
}

bool Binding::bind(const RunInputs& inputs) {
  const std::optional<bool> was_served = std::exchange(is_served_, std::nullopt);
  if (was_served != true) sizes_.forget();
  if (!sizes_.set_inputs(inputs) && was_served) return *(is_served_ = was_served);
  ++version_;
  const bool is_served = sizes_.compute() && bind_kernels(was_served != true) && place_aliases();
  if (is_served) place_roots();
  return *(is_served_ = is_served);
}

Operands Binding::operands(size_t step) const {
  const std::vector<size_t>& inputs = plan_.steps[step].inputs;
  Operands operands(*plan_.steps[step].node,
                    [&](const ir::Value& value) -> const ir::Fact& { return fact(value); });
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != kNoBuffer && windows_[inputs[i]] != nullptr)
      operands.set_strides(i, windows_[inputs[i]]->strides);
  }
  return operands;
}

std::string Binding::describe(size_t step) const {
  const ir::Node& node = *plan_.steps[step].node;
  return node.is_static() ? ir::describe(node) : ir::describe(operands(step).isolate().nodes().front());
}

bool Binding::bind_kernels(bool binds_all) {
  const auto is_window = [&](size_t buffer) { return buffer != kNoBuffer && windows_[buffer] != nullptr; };
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    const Step& step = plan_.steps[i];
    if (step.is_view && !(step.kernel->info().cuts_windows && plan_.buffers[step.outputs[0]].is_window))
      continue;
    if (!binds_all && !sizes_.has_changed(*step.node) && std::ranges::none_of(step.inputs, is_window))
      continue;
    if (!guarded([&] { return describe(i); }, [&] { return bind_kernel(i); })) return false;
  }
  return true;
}

bool Binding::bind_kernel(size_t index) {
  const Step& step = plan_.steps[index];
  std::optional<BoundKernel> bound = step.kernel->bind(operands(index));
  if (!bound) return false;
  kernels_[index].phases.clear();  // They may borrow from the delegate.
  const BoundKernel& kernel = kernels_[index] = *std::move(bound);
  if (step.is_view) {
    for (size_t i = 0; i < step.outputs.size(); ++i) windows_[step.outputs[i]] = &kernel.windows.at(i);
  } else if (const size_t scratch = total_scratch_bytes(kernel, plan_.threads); step.scratch != kNoBuffer) {
    scratch_bytes_[step.scratch] = scratch;
  } else if (scratch > 0) {
    fail(ErrorCode::Internal, "it wants scratch memory that was not planned");
  }
  return true;
}

bool Binding::place_aliases() {
  for (const size_t alias : aliases_) {
    const Buffer& buffer = plan_.buffers[alias];
    const std::optional<int64_t> offset = buffer.is_window ? static_cast<int64_t>(windows_[alias]->offset)
                                                           : sizes_.value_of(buffer.offset_in_parent);
    if (!offset) return false;
    places_[alias] = {places_[buffer.parent].root, places_[buffer.parent].offset + *offset};
  }
  return true;
}

size_t Binding::bytes_of(size_t buffer) const {
  const ir::Value* value = plan_.buffers[buffer].value;
  return value != nullptr ? fact(*value).type.byte_size() : scratch_bytes_[buffer];
}

size_t Binding::bytes_of(const StackedBlock& block) const {
  size_t bytes = 0;
  for (const size_t buffer : block.buffers) bytes = std::max(bytes, bytes_of(buffer));
  return bytes;
}

void Binding::place_roots() {
  arena_bytes_ = derived_bytes_ = 0;
  for (size_t i = 0; i < plan_.host_arena.size(); ++i) {
    const StackedBlock& block = plan_.host_arena[i];
    size_t start = 0;
    for (const size_t below : block.below) start = std::max(start, block_ends_[below]);
    for (const size_t buffer : block.buffers) positions_[buffer] = start;
    block_ends_[i] = end_after(start, bytes_of(block));
    arena_bytes_ = std::max(arena_bytes_, block_ends_[i]);
  }
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    if (plan_.buffers[i].space == MemorySpace::Derived)
      derived_bytes_ = end_after(positions_[i] = derived_bytes_, bytes_of(i));
  }
}

std::vector<ArenaBlock> Binding::arena_blocks() const {
  std::vector<ArenaBlock> blocks;
  for (const StackedBlock& block : plan_.host_arena) {
    const size_t first = block.buffers.front();
    blocks.push_back({positions_[first], bytes_of(block), block.first_step, block.last_step,
                      plan_.buffers[first].value == nullptr});
  }
  std::ranges::stable_sort(blocks, {}, &ArenaBlock::first_step);
  return blocks;
}

}  // namespace graphopt::target
