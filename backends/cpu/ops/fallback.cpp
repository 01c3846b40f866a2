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
  FallbackKernel(const Node& node, const ir::Graph& graph, const Selector& selector) {
    ir::ValueMap<Place> places{{nullptr, {}}};
    for (size_t i = 0, next = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) == nullptr) continue;
      if (node.input(i)->constant()) {
        info_.prepacked_inputs.push_back(i);
      } else {
        places[graph.inputs()[next++]].input = i;
      }
    }
    const auto reserve = [&](size_t bytes) {
      return std::exchange(info_.scratch_bytes, info_.scratch_bytes + round_up(bytes, kAlignment));
    };
    for (const Node& part : graph.nodes()) {
      Step& step = steps_.emplace_back(Step{selector.lower(part)});
      const target::KernelInfo& own = step.kernel->info();
      for (const Value* input : part.inputs()) {
        const bool is_prepacked = std::ranges::count(own.prepacked_inputs, step.inputs.size()) > 0;
        step.inputs.push_back(is_prepacked ? Place()
                              : input != nullptr && input->constant()
                                  ? Place{.constant = input->constant()->pinned_tensor()}
                                  : places.at(input));
      }
      step.output_bytes = part.output()->type().byte_size();
      if (!part.output()->is_output())
        places[part.output()].offset = step.output = reserve(step.output_bytes);
      step.scratch = reserve(own.scratch_bytes);
      if (part.op().is<ops::Reorder, ops::Cast>()) continue;
      info_.name = "converted:" + own.name;
      info_.is_reference = own.is_reference;
      info_.multiply_adds = own.multiply_adds;
      label(own.algorithm, own.choice);
    }
  }

  std::unique_ptr<target::KernelState> make_state() const override {
    auto state = std::make_unique<State>();
    for (const Step& step : steps_) state->parts.push_back(step.kernel->make_state());
    return state;
  }

  void run(const KernelCall& call) const override {
    auto& state = static_cast<State&>(*call.state);
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      state.inputs.clear();
      for (const Place& place : step.inputs) state.inputs.push_back(place.address(call));
      std::byte* output = step.output ? call.scratch + *step.output : call.outputs[0];
      if (step.kernel->info().is_view) {
        std::copy_n(state.inputs[0], step.output_bytes, output);
      } else {
        step.kernel->run({state.inputs, {&output, 1}, call.scratch + step.scratch, state.parts[i].get()});
      }
    }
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
    KernelPtr kernel;
    std::vector<Place> inputs;
    std::optional<size_t> output;  // Empty for the step that writes the node's output.
    size_t output_bytes = 0;
    size_t scratch = 0;
  };

  struct State final : target::KernelState {
    std::vector<std::unique_ptr<target::KernelState>> parts;
    std::vector<const std::byte*> inputs;
  };

  std::vector<Step> steps_;
};

std::optional<LayoutOffer> offer_fallback(const Node& node, Layout region, const KernelContext& context) {
  const auto fallback = region == Layout::Plain ? fallback_for(node, *context.selector) : std::nullopt;
  return fallback ? std::optional(offer_through(node, region, fallback->cost)) : std::nullopt;
}

KernelPtr make_fallback(const Node& node, const KernelContext& context) {
  return std::make_unique<FallbackKernel>(node, fallback_for(node, *context.selector)->graph,
                                          *context.selector);
}

}  // namespace

const KernelDef kFallback{.offer = offer_fallback, .make = make_fallback};

}  // namespace graphopt::cpu
