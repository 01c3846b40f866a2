#include "cpu/select/trial.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/stopwatch.h"
#include "cpu/onednn/runtime.h"
#include "platform/float_mode.h"
#include "platform/memory.h"
#include "target/trials.h"
#include "tensor/elements.h"

namespace graphopt::cpu {
namespace {

void evict(const void* memory, size_t bytes) {
  for (size_t line = 0; line < bytes; line += kAlignment)
    hwy::FlushCacheline(static_cast<const std::byte*>(memory) + line);
}

}  // namespace

Trial::Trial(const Node& node, Workers workers) : workers_(workers) {
  std::mt19937 random(1);
  ir::NodeSpec spec{node.shared_op()};
  for (const ir::Value* input : node.inputs()) {
    if (input == nullptr) {
      arguments_.emplace_back();
      spec.inputs.push_back(nullptr);
    } else if (input->constant()) {
      // A constant of its own, so that the losers' packed forms go with it.
      spec.inputs.push_back(graph_.add_constant(arguments_.emplace_back(input->constant()->tensor())));
    } else {
      spec.inputs.push_back(graph_.add_input(
          {}, ir::Type::of(arguments_.emplace_back(target::trial_input(input->type(), random)))));
    }
  }
  graph_.add_node(std::move(spec));
  expected_ = ir::evaluate(node.op(), arguments_, 1).front();
}

const std::byte* Trial::input_in(size_t index, Layout layout) {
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

Trial::Entry Trial::enter(const Algorithm& algorithm, const LayoutOffer& offer, double block_scale) {
  const Node& node = *graph_.first();
  Entry entry;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i]) node.input(i)->set_layout(offer.inputs[i]);
    entry.inputs.push_back(arguments_[i] ? input_in(i, offer.inputs[i]) : nullptr);
  }
  node.output()->set_layout(offer.outputs[0]);
  entry.result = node.output()->type();
  entry.kernel = algorithm.lower(node, {workers_, block_scale});
  entry.state = entry.kernel->make_state();
  return entry;
}

double Trial::time(const Entry& entry) {
  std::byte* output = output_.reserve(entry.result.byte_size());
  std::byte* scratch = scratch_.reserve(entry.kernel->info().scratch_bytes);
  for (const ir::Value* constant : graph_.constants()) {
    for (const auto& [key, weight] : constant->constant()->prepacked_weights())
      evict(weight.bytes.get(), weight.size);
  }
  if (graph_.first()->input(1)->constant())
    evict(arguments_[1].raw_data(), ir::Type::of(arguments_[1]).byte_size());
  const ScopedFloatMode mode(FloatMode::flushing_denormals());
  workers_.run(workers_.threads(), [](size_t /*thread*/) {});  // Within a model, they are awake.
  const Stopwatch stopwatch;
  entry.kernel->run({entry.inputs, {&output, 1}, scratch, entry.state.get()});
  return 1000 * stopwatch.milliseconds();
}

double Trial::error(const Entry& entry) {
  constexpr double kNarrowRounding = 1e-2;
  constexpr double kFloor = 1e-60;  // Denormals are flushed.
  std::byte* output = output_.reserve(entry.result.byte_size());
  std::fill_n(output, entry.result.byte_size(), std::byte{0});
  time(entry);
  Tensor plain = Tensor::uninitialized(expected_.type(), expected_.shape());
  onednn::reorder(onednn::describe(entry.result), output, onednn::describe(ir::Type::of(plain)),
                  plain.mutable_raw_data(), workers_);

  const double error =
      target::trial_error(read_elements<double>(plain), read_elements<double>(expected_), kFloor);
  // What is lost in rounding the result to a narrow type says nothing about an algorithm.
  if (expected_.type() != ElementType::Float32 && error < kNarrowRounding) return 0;
  return error;
}

}  // namespace graphopt::cpu
