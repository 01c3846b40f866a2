#include <algorithm>

#include "cpu/select/layouts.h"
#include "cpu/select/selector.h"
#include "ir/decompose.h"
#include "ops/data_movement/identity.h"
#include "ops/elementwise/cast.h"
#include "ops/quantization/quantization.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// The fallback for a plain node that has a kernel only in another layout or type: int8 in channels-last, or
// bfloat16 as float32. It runs that kernel between two conversions, in scratch memory.

namespace graphopt::cpu {
namespace {

using ir::Value;
using ir::Values;

struct Fallback {
  ir::Graph graph;
  double cost = 0;
};

bool is_bfloat16(const Value* value) {
  return value != nullptr && value->type().element() == ElementType::BFloat16;
}

std::optional<Fallback> through_channels_last(const Node& node, const Selector& selector) {
  const auto offer = selector.offer(node, Layout::ChannelsLast);
  if (!offer || node.outputs().size() > 1) return std::nullopt;
  Fallback fallback{.cost = offer->cost};
  fallback.graph = ir::on_inputs_of(node, [&](ir::Builder& build, Values inputs) {
    const auto reordered = [&](Value* value, Layout layout) {
      if (value == nullptr || value->type().layout() == layout) return value;
      fallback.cost += 1 + 3 * traffic_cost(value->type());
      Value* result = build.add(ops::Reorder(), {value});
      result->set_layout(layout);
      return result;
    };
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = reordered(inputs[i], offer->inputs[i]);
    Value* result = build.add(node.shared_op(), inputs);
    result->set_layout(offer->outputs[0]);
    return Values{reordered(result, Layout::Plain)};
  });
  return fallback;
}

std::optional<Fallback> through_float32(const Node& node, const Selector& selector) {
  if (node.outputs().size() > 1 || !is_bfloat16(node.output()) ||
      node.op().result_type(0, ElementType::Float32) != ElementType::Float32)
    return std::nullopt;
  const Node* twin = nullptr;
  Fallback fallback{ir::on_inputs_of(node, [&](ir::Builder& build, Values inputs) {
    const ops::Cast widen(ElementType::Float32);
    for (Value*& input : inputs) {
      if (!is_bfloat16(input)) continue;
      // A scalar constant stays constant, as a kernel may need its value.
      input = input->constant() && product(input->dims()) == 1
                  ? build.constant(ir::evaluate(widen, std::array{input->constant()->tensor()}, 1)[0])
                  : build.add(widen, {input});
    }
    twin = &build.add_node(node.shared_op(), inputs, 1);
    return Values{build.add(ops::Cast(ElementType::BFloat16), {twin->output()})};
  })};
  const auto offer = selector.offer(*twin, Layout::Plain);
  if (!offer) return std::nullopt;
  fallback.cost = offer->cost + 6 * traffic_cost(node.output()->type());
  return fallback;
}

std::optional<Fallback> fallback_for(const Node& node, const Selector& selector) {
  if (node.input(0) == nullptr || node.op().traits().view) return std::nullopt;
  if (ops::is_8bit(node.input(0)->type().element())) return through_channels_last(node, selector);
  return is_bfloat16(node.input(0)) ? through_float32(node, selector) : std::nullopt;
}

class FallbackKernel final : public target::Kernel {
 public:
  FallbackKernel(const Node& node, ir::Graph graph, const Selector& selector) : graph_(std::move(graph)) {
    ir::ValueMap<Place> places{{nullptr, {}}};
    for (size_t i = 0, next = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) == nullptr) continue;
      if (node.input(i)->constant()) {
        info_.prepacked_inputs.push_back(i);
      } else {
        places[graph_.inputs()[next++]].input = i;
      }
    }
    for (const Node& part : graph_.nodes()) {
      Step& step = steps_.emplace_back(Step{&part, selector.lower(part)});
      const target::KernelInfo& own = step.kernel->info();
      for (const Value* input : part.inputs()) {
        const bool is_prepacked = std::ranges::count(own.prepacked_inputs, step.inputs.size()) > 0;
        step.inputs.push_back(is_prepacked ? Place()
                              : input != nullptr && input->constant()
                                  ? Place{.constant = input->constant()->pinned_tensor()}
                                  : places.at(input));
      }
      if (!part.output()->is_output()) {
        places[part.output()].offset = step.output = value_bytes_;
        value_bytes_ += round_up(part.output()->type().byte_size(), kAlignment);
      }
      if (part.op().is<ops::Reorder, ops::Cast>()) continue;
      info_.name = "converted:" + own.name;
      info_.is_reference = own.is_reference;
      label(own.algorithm, own.choice);
    }
  }

  std::optional<BoundKernel> bind(const Operands& /*operands*/) const override {
    BoundKernel whole;
    for (const Step& step : steps_) {
      std::optional<BoundKernel> part = step.kernel->info().is_view
                                            ? copy_of(step.node->output()->type().byte_size())
                                            : step.kernel->bind(Operands(*step.node));
      if (!part) return std::nullopt;
      for (Phase& phase : part->phases) redirect(phase, step);
      if (part->multiply_adds) whole.multiply_adds = part->multiply_adds;
      part->scratch_bytes += value_bytes_;
      whole.then(*std::move(part));
    }
    return whole;
  }

 private:
  struct Place {
    std::optional<size_t> input;
    std::optional<size_t> offset;
    Tensor constant;

    const std::byte* address(const KernelCall& call) const {
      if (input) return call.inputs[*input];
      if (offset) return call.scratch + *offset;
      return constant ? static_cast<const std::byte*>(constant.raw_data()) : nullptr;
    }
  };

  struct Step {
    const Node* node;
    KernelPtr kernel;
    std::vector<Place> inputs;
    std::optional<size_t> output;  // Empty for the step that writes the node's output.
  };

  /// The memory of a part.
  struct Redirected {
    std::vector<const std::byte*> inputs;
    std::byte* output = nullptr;
    KernelCall call{};
  };

  static std::optional<BoundKernel> copy_of(size_t bytes) {
    return target::opaque_phase(
        [=](const KernelCall& call) { std::copy_n(call.inputs[0], bytes, call.outputs[0]); });
  }

  void redirect(Phase& phase, const Step& step) const {
    const auto own =
        std::make_shared<Redirected>(Redirected{std::vector<const std::byte*>(step.inputs.size())});
    phase.begin = [this, &step, own, begin = std::move(phase.begin)](const KernelCall& call) mutable {
      std::ranges::transform(step.inputs, own->inputs.begin(),
                             [&](const Place& place) { return place.address(call); });
      own->output = step.output ? call.scratch + *step.output : call.outputs[0];
      own->call = {own->inputs, {&own->output, 1}, call.scratch + value_bytes_};
      return !begin || begin(own->call);
    };
    phase.run = [own, run = std::move(phase.run)](const KernelCall& /*call*/, const Task& task) mutable {
      run(own->call, task);
    };
  }

  ir::Graph graph_;
  std::vector<Step> steps_;
  size_t value_bytes_ = 0;  // Of the values between the parts, which come first in scratch memory.
};

std::optional<LayoutOffer> offer_fallback(const Node& node, Layout region, const KernelContext& context) {
  const auto fallback = region == Layout::Plain ? fallback_for(node, *context.selector) : std::nullopt;
  return fallback ? std::optional(offer_through(node, region, fallback->cost)) : std::nullopt;
}

KernelPtr make_fallback(const Node& node, const KernelContext& context) {
  return std::make_unique<FallbackKernel>(node, std::move(fallback_for(node, *context.selector)->graph),
                                          *context.selector);
}

}  // namespace

const KernelDef kFallback{.offer = offer_fallback, .make = make_fallback};

}  // namespace graphopt::cpu
