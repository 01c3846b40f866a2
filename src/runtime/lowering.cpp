#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "ir/fused.h"
#include "ops/common/gemm_like.h"
#include "runtime/plan.h"

namespace graphopt::runtime {
namespace {

using Home = Buffer::Home;

/// For a node with no elements to compute. Backends need not handle those.
class EmptyResult final : public target::Kernel {
 public:
  EmptyResult() { info_.name = "empty"; }
  void run(const target::KernelCall& /*call*/) const override {}
};

class Lowering {
 public:
  Lowering(ir::Graph graph, const target::Backend& backend, Originals originals)
      : plan_{std::move(graph)}, backend_(backend) {
    if (originals == Originals::Keep) return;
    for (const ir::Value* value : plan_.graph.constants())
      readers_[value->constant().get()] += value->uses().size() + (value->is_output() ? 1 : 0);
  }

  Plan run() && {
    for (size_t i = 0; i < plan_.graph.inputs().size(); ++i)
      assign(plan_.graph.inputs()[i], {Home::Input, i});
    for (const ir::Node& node : plan_.graph.nodes()) {
      guarded([&] { return describe(node); }, [&] { add_step(node); });
      free_originals_of(node);
    }
    for (const ir::Output& output : plan_.graph.outputs()) add_result(output.value);
    for (const Step& step : plan_.steps) {
      if (step.node->op().traits().crosses_devices) open_port(step);
    }
    return std::move(plan_);
  }

 private:
  size_t add(Buffer buffer) {
    plan_.buffers.push_back(std::move(buffer));
    return plan_.buffers.size() - 1;
  }

  size_t assign(const ir::Value* value, Buffer buffer) { return buffers_[value] = add(std::move(buffer)); }

  static Buffer in_arena(size_t bytes, const ir::Node& node) {
    return {.home = Home::Arena, .bytes = bytes, .is_on_device = node.is_on_device()};
  }

  size_t buffer_of(const ir::Value* value) {
    if (value == nullptr) return kNoBuffer;
    if (const auto found = buffers_.find(value); found != buffers_.end()) return found->second;
    return assign(value, {.home = Home::Constant, .constant = value->constant()->pinned_tensor()});
  }

  target::KernelPtr kernel_for(const ir::Node& node) const {
    if (!node.is_static()) fail(ErrorCode::Internal, "its shapes do not follow from its inputs");
    const auto is_empty = [](const ir::Value* output) { return output->type().byte_size() == 0; };
    return std::ranges::all_of(node.outputs(), is_empty) ? std::make_unique<EmptyResult>()
                                                         : backend_.lower(node);
  }

  void add_step(const ir::Node& node) {
    Step step{&node, kernel_for(node)};
    step.is_view = step.kernel->info().is_view;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const bool is_held = std::ranges::count(step.kernel->info().prepacked_inputs, i) > 0;
      step.inputs.push_back(is_held ? kNoBuffer : buffer_of(node.input(i)));
    }
    for (const ir::Value* output : node.outputs()) {
      if (step.is_view) {
        step.outputs.push_back(buffers_[output] = step.inputs[0]);
      } else {
        step.outputs.push_back(assign(output, in_arena(output->type().byte_size(), node)));
      }
    }
    if (step.kernel->info().scratch_bytes > 0) {
      step.scratch = add(in_arena(step.kernel->info().scratch_bytes, node));
    }
    plan_.steps.push_back(std::move(step));
  }

  /// At once, so that the next packed form can take the memory.
  void free_originals_of(const ir::Node& node) {
    for (const ir::Value* input : node.inputs()) {
      const auto found = input != nullptr ? readers_.find(input->constant().get()) : readers_.end();
      if (found != readers_.end() && --found->second == 0) input->constant()->release_original();
    }
  }

  /// A result is computed straight into the caller's tensor, unless it lives elsewhere already.
  void add_result(const ir::Value* value) {
    const size_t number = buffer_of(value);
    if (Buffer& buffer = plan_.buffers[number]; buffer.home == Home::Arena) {
      buffer.home = Home::Output;
      buffer.position = plan_.results.size();
    }
    plan_.results.push_back(number);
  }

  void open_port(const Step& copy) {
    Buffer& from = plan_.buffers[copy.inputs[0]];
    Buffer& to = plan_.buffers[copy.outputs[0]];
    if (from.home == Home::Input && to.is_on_device) to.home = Home::Port;
    if (to.home == Home::Output && from.is_on_device) from.home = Home::Port;
  }

  Plan plan_;
  const target::Backend& backend_;
  ir::ValueMap<size_t> buffers_;
  std::unordered_map<const ir::Constant*, size_t> readers_;  // Those still to be lowered.
};

}  // namespace

Plan lower(ir::Graph graph, const target::Backend& backend, Originals originals) {
  return Lowering(std::move(graph), backend, originals).run();
}

StepReport report_on(const ir::Node& node) {
  StepReport report{.op = std::string(node.op().name()),
                    .output = join(node.outputs(), ", ",
                                   [](const ir::Value* output) { return to_string(output->type()); })};
  report.is_on_device = node.is_on_device();
  report.reason = node.reason;
  for (const ir::Origin& origin : node.origins) report.nodes.push_back(origin.name);
  return report;
}

StepReport describe(const Step& step) {
  const target::KernelInfo& info = step.kernel->info();
  StepReport report = report_on(*step.node);
  report.kernel = step.is_view ? "view" : info.name;
  report.is_reference = info.is_reference;
  report.is_integer = ops::is_integer_gemm(main_op(step.node->op()));
  report.algorithm = info.algorithm;
  report.choice = info.choice;
  report.multiply_adds = ops::multiply_adds(*step.node);
  report.remaining_multiply_adds = info.multiply_adds.value_or(report.multiply_adds);
  return report;
}

}  // namespace graphopt::runtime
