#include "compile/kernel_selection.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "ir/strides.h"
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
    for (const ir::Node& node : plan_.graph.nodes()) {
      if (plan_.sizes.computes(&node)) continue;
      guarded([&] { return describe(node); }, [&] { add_step(node); });
      release_originals_of(node);
    }
    for (const ir::Output& output : plan_.graph.outputs()) add_result(output.value);
    for (const target::Step& step : plan_.steps) {
      if (step.node->op().traits().crosses_devices) mark_device_io(step);
    }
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

  /// Nothing if the step needs none. Where its sizes are free, only a run knows how much.
  std::optional<size_t> scratch_bytes_of(const target::Step& step) const {
    if (step.is_view) return std::nullopt;
    if (step.node->has_free_sizes()) return 0;
    const std::optional<target::BoundKernel> bound = step.kernel->bind(target::Operands(*step.node));
    if (!bound) fail(ErrorCode::Internal, "its kernel declines the sizes that it was built for");
    const size_t bytes = target::total_scratch_bytes(*bound, plan_.threads);
    return bytes > 0 ? std::optional(bytes) : std::nullopt;
  }

  void add_step(const ir::Node& node) {
    target::Step step{&node, kernel_for(node)};
    step.is_view = step.kernel->info().is_view;
    step.is_derived = is_derived(node);
    if (step.is_derived) derived_.insert(&node);
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const bool is_unread = std::ranges::count(step.kernel->info().prepacked_inputs, i) > 0 ||
                             (step.is_view && i > 0 && node.has_free_sizes());
      step.inputs.push_back(is_unread ? target::kNoBuffer : buffer_of(node.input(i)));
      if (!step.is_derived && step.inputs.back() != target::kNoBuffer) keep_if_derived(step.inputs.back());
    }
    for (const ir::Value* output : node.outputs()) {
      if (step.is_view) {
        step.outputs.push_back(buffers_[output] = step.inputs[0]);
      } else {
        step.outputs.push_back(assign(output, in_arena(*output)));
      }
    }
    if (const std::optional<size_t> bytes = scratch_bytes_of(step))
      step.scratch = add(in_arena(*bytes, node));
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
