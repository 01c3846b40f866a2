#include "compile/kernel_selection.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "compile/batch_loop.h"
#include "compile/step_groups.h"
#include "ir/strides.h"
#include "target/serial_time.h"
#include "target/tasks.h"

namespace graphopt::compiler {
namespace {

/// As in constant folding, a derived value may be only so much larger than what it is made from.
bool is_worth_keeping(const ir::Node& node) {
  constexpr size_t kFreeBytes = size_t{1} << 20;
  constexpr size_t kMostGrowth = 8;
  const auto bytes_of = [](std::span<ir::Value* const> values) {
    size_t bytes = 0;
    for (const ir::Value* value : values) bytes += value != nullptr ? value->type().typical().byte_size() : 0;
    return bytes;
  };
  return bytes_of(node.outputs()) <= kFreeBytes + kMostGrowth * bytes_of(node.inputs());
}

/// The nodes that need no step: the SizeProgram computes them, or it alone reads their results' shapes.
std::unordered_set<const ir::Node*> nodes_without_steps(const target::Plan& plan) {
  std::unordered_set<const ir::Node*> nodes = plan.sizes.computed;
  if (nodes.empty()) return nodes;
  const auto is_unread = [&](const ir::Value* value) {
    return !value->is_output() &&
           std::ranges::all_of(value->uses(), [&](const ir::Use& use) { return nodes.contains(use.node); });
  };
  for (const ir::Node& node : std::views::reverse(plan.graph.nodes())) {
    if (!node.is_dead() && std::ranges::all_of(node.outputs(), is_unread)) nodes.insert(&node);
  }
  return nodes;
}

class KernelSelection {
 public:
  KernelSelection(ir::Graph graph, const target::Backend& backend, Originals originals)
      : plan_{.graph = std::move(graph), .threads = backend.threads()}, backend_(backend) {
    plan_.sizes = target::SizeProgram::of(plan_.graph);
    if (originals == Originals::Keep) return;
    for (const ir::Value* value : plan_.graph.constants())
      readers_[value->constant().get()] += value->uses().size() + (value->is_output() ? 1 : 0);
  }

  target::Plan run() && {
    for (size_t i = 0; i < plan_.graph.inputs().size(); ++i)
      assign(plan_.graph.inputs()[i], {target::MemorySpace::Input, i});
    const std::unordered_set<const ir::Node*> skipped = nodes_without_steps(plan_);
    for (const ir::Node& node : plan_.graph.nodes()) {
      if (skipped.contains(&node)) continue;
      guarded([&] { return describe(node); }, [&] { add_step(node); });
      release_originals_of(node);
    }
    for (const ir::Output& output : plan_.graph.outputs()) add_result(output.value);
    for (const target::Step& step : plan_.steps) {
      if (step.node->op().traits().crosses_devices) mark_device_io(step);
    }
    form_batch_loop(plan_);
    if (plan_.loop && backend_.placement() != nullptr)
      fail(ErrorCode::Unsupported, "a GPU cannot run a loop over the batch");
    return std::move(plan_);
  }

 private:
  size_t add(target::Buffer buffer) {
    plan_.buffers.push_back(std::move(buffer));
    return plan_.buffers.size() - 1;
  }

  size_t assign(const ir::Value* value, target::Buffer buffer) {
    buffer.value = value;
    return buffers_[value] = add(std::move(buffer));
  }

  static target::Buffer in_arena(size_t bytes, const ir::Node& node) {
    return {.space = target::MemorySpace::Arena, .bytes = bytes, .is_on_device = node.is_on_device()};
  }

  static target::Buffer in_arena(const ir::Value& output) {
    const size_t bytes =
        output.type().is_static() ? ir::extent_bytes(output) : output.type().typical().byte_size();
    target::Buffer buffer = in_arena(bytes, *output.producer());
    buffer.stripes = target::stripes_of(output);
    return buffer;
  }

  size_t buffer_of(const ir::Value* value) {
    if (value == nullptr) return target::kNoBuffer;
    if (const auto found = buffers_.find(value); found != buffers_.end()) return found->second;
    if (!value->constant()) return assign(value, {target::MemorySpace::Sizes});
    return assign(value,
                  {.space = target::MemorySpace::Constant, .constant = value->constant()->pinned_tensor()});
  }

  target::KernelPtr kernel_for(const ir::Node& node) const {
    if (!node.is_static() && !backend_.takes_free_sizes())
      fail(ErrorCode::Internal, "its shapes do not follow from its inputs");
    if (moves_images(node)) return make_image_copy(node, plan_.threads);
    // Backends need not handle a node with no elements to compute.
    return std::ranges::all_of(node.outputs(), &ir::Type::is_empty, &ir::Value::type)
               ? target::make_empty_kernel()
               : backend_.lower(node);
  }

  bool is_derived(const ir::Node& node) const {
    const auto follows_from_sizes = [&](const ir::Value* input) {
      return ir::is_fixed(input) || plan_.sizes.computes(input->producer()) ||
             derived_.contains(input->producer());
    };
    return std::ranges::all_of(node.inputs(), follows_from_sizes) &&
           !std::ranges::all_of(node.inputs(), ir::is_fixed) && !node.op().traits().is_impure &&
           is_worth_keeping(node);
  }

  /// Keeps a derived value from one run to the next, for a reader that is not derived.
  void keep_if_derived(size_t number) {
    target::Buffer& buffer = plan_.buffers[number];
    if (buffer.space == target::MemorySpace::Arena && derived_.contains(buffer.value->producer()))
      buffer.space = target::MemorySpace::Derived;
  }

  /// Gives the step its scratch memory and its time. Where its sizes are free, only a run knows those.
  void measure(target::Step& step) {
    const ir::Node& node = *step.node;
    const bool may_join_group = plan_.threads > 1 && backend_.placement() == nullptr && !step.is_derived;
    if (node.has_free_sizes()) {
      step.scratch = add(in_arena(0, node));
      if (may_join_group) step.serial_microseconds = typical_serial_microseconds(step);
      return;
    }
    const target::Operands operands(node);
    const std::optional<target::BoundKernel> bound = step.kernel->bind(operands);
    if (!bound) fail(ErrorCode::Internal, "its kernel declines the sizes that it was built for");
    const size_t bytes = target::total_scratch_bytes(*bound, plan_.threads);
    // A run may know the elements of an input, and its kernel may then work differently.
    const auto has_slot = [&](const ir::Value* input) { return plan_.sizes.slot_of.contains(input); };
    if (bytes > 0 || std::ranges::any_of(node.inputs(), has_slot)) step.scratch = add(in_arena(bytes, node));
    if (may_join_group)
      step.serial_microseconds = target::serial_microseconds(*step.kernel, *bound, operands, plan_.threads);
  }

  static std::vector<bool> unread_inputs(const target::Step& step) {
    std::vector<bool> is_unread(step.node->inputs().size(), step.is_view && step.node->has_free_sizes());
    if (step.is_view) is_unread[0] = false;
    for (const size_t index : step.kernel->info().prepacked_inputs) {
      if (index < is_unread.size()) is_unread[index] = true;
    }
    return is_unread;
  }

  void add_step(const ir::Node& node) {
    target::Step step{&node, kernel_for(node)};
    step.is_view = step.kernel->info().is_view;
    step.is_derived = is_derived(node);
    if (step.is_derived) derived_.insert(&node);
    const std::vector<bool> is_unread = unread_inputs(step);
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      step.inputs.push_back(is_unread[i] ? target::kNoBuffer : buffer_of(node.input(i)));
      if (!step.is_derived && step.inputs.back() != target::kNoBuffer) keep_if_derived(step.inputs.back());
    }
    for (const ir::Value* output : node.outputs()) {
      if (step.is_view) {
        step.outputs.push_back(buffers_[output] = step.inputs[0]);
      } else {
        step.outputs.push_back(assign(output, in_arena(*output)));
      }
    }
    if (!step.is_view) measure(step);
    plan_.steps.push_back(std::move(step));
  }

  /// At once, so that the next prepacked weight can take the memory.
  void release_originals_of(const ir::Node& node) {
    for (const ir::Value* input : node.inputs()) {
      const auto found = input != nullptr ? readers_.find(input->constant().get()) : readers_.end();
      if (found != readers_.end() && --found->second == 0) input->constant()->release_original();
    }
  }

  /// A result is computed straight into the caller's tensor, unless it lives elsewhere already.
  void add_result(const ir::Value* value) {
    const size_t number = buffer_of(value);
    keep_if_derived(number);
    if (target::Buffer& buffer = plan_.buffers[number]; buffer.space == target::MemorySpace::Arena) {
      buffer.space = target::MemorySpace::Output;
      buffer.position = plan_.results.size();
    }
    plan_.results.push_back(number);
  }

  void mark_device_io(const target::Step& copy) {
    target::Buffer& from = plan_.buffers[copy.inputs[0]];
    target::Buffer& to = plan_.buffers[copy.outputs[0]];
    if (from.space == target::MemorySpace::Input && to.is_on_device) to.space = target::MemorySpace::DeviceIo;
    if (to.space == target::MemorySpace::Output && from.is_on_device)
      from.space = target::MemorySpace::DeviceIo;
  }

  target::Plan plan_;
  const target::Backend& backend_;
  ir::ValueMap<size_t> buffers_;
  std::unordered_set<const ir::Node*> derived_;
  std::unordered_map<const ir::Constant*, size_t> readers_;  // Those that have no kernel yet.
};

}  // namespace

target::Plan select_kernels(ir::Graph graph, const target::Backend& backend, Originals originals) {
  return KernelSelection(std::move(graph), backend, originals).run();
}

}  // namespace graphopt::compiler
