#include "cpu/select/tuning.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "base/stopwatch.h"
#include "cpu/onednn/runtime.h"
#include "cpu/select/layouts.h"
#include "ir/fused.h"
#include "platform/arena.h"
#include "platform/float_mode.h"
#include "platform/memory.h"
#include "target/tasks.h"
#include "tensor/elements.h"

namespace graphopt::cpu {
namespace {

void evict(const void* memory, size_t bytes) {
  for (size_t line = 0; line < bytes; line += kAlignment)
    hwy::FlushCacheline(static_cast<const std::byte*>(memory) + line);
}

class CpuTrial final : public target::Trial {
 public:
  CpuTrial(const Node& node, const Selector& selector) : workers_(selector.context().workers) {
    constexpr double kBlockScales[] = {1, 0.5, 2};
    isolate(node);
    for (const Layout layout : ir::kLayouts) {
      for (const Candidate& candidate : selector.candidates(node, layout)) {
        const KernelDef& kernel = *candidate.kernel;
        if (kernel.algorithm.empty()) continue;
        for (const double scale : std::span(kBlockScales, kernel.has_blocks ? std::size(kBlockScales) : 1)) {
          entries_.push_back(build(kernel, candidate.offer, scale));
          // The blocks do not affect the result.
          const double own_error = scale == 1 ? error(entries_.size() - 1) : candidates_.back().error;
          candidates_.push_back(
              {std::string(kernel.algorithm), std::string(to_string(layout)), scale, 0, own_error});
        }
      }
    }
  }

  /// The weights come from DRAM, as they do in a whole model.
  double time(size_t candidate) override;

 private:
  /// A candidate that is ready to run.
  struct Entry {
    KernelPtr kernel;
    BoundKernel bound;
    std::vector<const std::byte*> inputs;
    ir::Type result;
  };

  void isolate(const Node& node);
  const std::byte* input_in(size_t index, Layout layout);
  Entry build(const KernelDef& kernel, const LayoutOffer& offer, double block_scale);
  double error(size_t candidate);

  Workers workers_;
  ir::Graph graph_;
  std::vector<Tensor> arguments_;
  Tensor expected_;
  std::map<std::pair<size_t, Layout>, std::shared_ptr<std::byte>> laid_out_;
  std::vector<Entry> entries_;
  Arena output_;
  Arena scratch_;
};

/// Copies the node into a graph of its own, and computes its exact result for seeded inputs.
void CpuTrial::isolate(const Node& node) {
  std::mt19937 random(1);
  ir::NodeSpec spec{node.shared_op()};
  for (const ir::Value* input : node.inputs()) {
    if (input == nullptr) {
      arguments_.emplace_back();
      spec.inputs.push_back(nullptr);
    } else if (input->constant()) {
      // A constant of its own, so that the candidates' prepacked weights are freed with the trial.
      spec.inputs.push_back(graph_.add_constant(arguments_.emplace_back(input->constant()->tensor())));
    } else {
      spec.inputs.push_back(graph_.add_input(
          {}, ir::Type::of(arguments_.emplace_back(target::trial_input(input->type(), random)))));
    }
  }
  graph_.add_node(std::move(spec));
  expected_ = ir::evaluate(node.op(), arguments_, 1).front();
}

const std::byte* CpuTrial::input_in(size_t index, Layout layout) {
  const Tensor& plain = arguments_[index];
  if (layout == Layout::Plain) return static_cast<const std::byte*>(plain.raw_data());
  std::shared_ptr<std::byte>& bytes = laid_out_[{index, layout}];
  if (!bytes) {
    const ir::Type type = ir::Type::of(plain).with_layout(layout);
    bytes = allocate_bytes(type.byte_size());
    onednn::reorder(onednn::describe(ir::Type::of(plain)), plain.raw_data(), onednn::describe(type),
                    bytes.get(), workers_);
  }
  return bytes.get();
}

CpuTrial::Entry CpuTrial::build(const KernelDef& kernel, const LayoutOffer& offer, double block_scale) {
  const Node& node = *graph_.first();
  Entry entry;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i]) node.input(i)->set_layout(offer.inputs[i]);
    entry.inputs.push_back(arguments_[i] ? input_in(i, offer.inputs[i]) : nullptr);
  }
  node.output()->set_layout(offer.outputs[0]);
  entry.result = node.output()->type();
  entry.kernel = kernel.make(node, {workers_, block_scale});
  entry.bound = entry.kernel->bind(Operands(node)).value();
  return entry;
}

double CpuTrial::time(size_t candidate) {
  Entry& entry = entries_[candidate];
  std::byte* output = output_.reserve(entry.result.byte_size());
  std::byte* scratch = scratch_.reserve(target::total_scratch_bytes(entry.bound, workers_.threads()));
  for (const ir::Value* constant : graph_.constants()) {
    for (const auto& [key, weight] : constant->constant()->prepacked_weights())
      evict(weight.bytes.get(), weight.size);
  }
  if (graph_.first()->input(1)->constant())
    evict(arguments_[1].raw_data(), ir::Type::of(arguments_[1]).byte_size());
  const ScopedFloatMode mode(FloatMode::flushing_denormals());
  workers_.run(workers_.threads(), [](size_t /*thread*/) {});  // Wakes the workers, as the step before would.
  const Stopwatch stopwatch;
  target::run_phases(entry.bound, {entry.inputs, {&output, 1}, scratch}, workers_.threads());
  return 1000 * stopwatch.milliseconds();
}

double CpuTrial::error(size_t candidate) {
  const Entry& entry = entries_[candidate];
  constexpr double kNarrowRounding = 1e-2;
  constexpr double kFloor = 1e-60;  // Denormals are flushed.
  std::byte* output = output_.reserve(entry.result.byte_size());
  std::fill_n(output, entry.result.byte_size(), std::byte{0});
  time(candidate);
  Tensor plain = Tensor::uninitialized(expected_.type(), expected_.shape());
  onednn::reorder(onednn::describe(entry.result), output, onednn::describe(ir::Type::of(plain)),
                  plain.mutable_raw_data(), workers_);

  const double error =
      target::trial_error(read_elements<double>(plain), read_elements<double>(expected_), kFloor);
  // What is lost in rounding the result to a narrow type says nothing about an algorithm.
  if (expected_.type() != ElementType::Float32 && error < kNarrowRounding) return 0;
  return error;
}

}  // namespace

std::optional<target::Tunable::Problem> Tuning::problem_of(const Node& node) const {
  if (!main_op(node.op()).traits().gemm_like) return std::nullopt;
  Problem problem{target::problem_key(node), std::string(to_string(region_of(node)))};
  for (const Layout layout : ir::kLayouts) {
    const std::vector<target::Candidate> own = tunable(selector_.candidates(node, layout), layout);
    if (own.empty() && layout == region_of(node)) return std::nullopt;
    problem.candidates.insert(problem.candidates.end(), own.begin(), own.end());
  }
  return problem;
}

std::unique_ptr<target::Trial> Tuning::make_trial(const Node& node) {
  return std::make_unique<CpuTrial>(node, selector_);
}

}  // namespace graphopt::cpu
