#include <algorithm>

#include "cpu/ops/common/part.h"
#include "cpu/select/layouts.h"
#include "cpu/select/selector.h"
#include "ir/decompose.h"
#include "ir/fused.h"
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
  // These have bfloat16 kernels for exact sizes, which are worth a plan of their own.
  const ir::Traits& traits = main_op(node.op()).traits();
  if (node.has_free_sizes() && (traits.gemm_like || traits.layout_sensitive)) return std::nullopt;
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
    for (size_t i = 0, next = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) == nullptr) continue;
      if (node.input(i)->constant()) {
        info_.prepacked_inputs.push_back(i);
      } else {
        input_numbers_[graph_.inputs()[next++]] = i;
      }
    }
    for (const Node& part : graph_.nodes()) {
      Part& added = parts_.emplace_back(Part{&part, selector.lower(part)});
      const target::KernelInfo& own = added.kernel->info();
      for (const Value* input : part.inputs()) {
        const bool is_read = input != nullptr && input->constant() &&
                             std::ranges::count(own.prepacked_inputs, added.constants.size()) == 0;
        added.constants.push_back(is_read ? input->constant()->pinned_tensor() : Tensor());
      }
      if (is_conversion(part)) continue;
      info_.name = "converted:" + own.name;
      info_.is_reference = own.is_reference;
      label(own.algorithm, own.choice);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    std::vector<Result> results;
    results.reserve(parts_.size());
    const auto result_for = [&](const Value& value) {
      return std::ranges::find(results, &value, &Result::value);
    };
    const auto fact_of = [&](const Value& value) -> const ir::Fact& {
      if (value.constant()) return value.fact();
      const auto result = result_for(value);
      return result != results.end() ? result->fact : *operands.input_facts()[input_numbers_.at(&value)];
    };
    size_t reserved_bytes = 0;
    for (const Part& part : parts_) {
      const Value* value = part.node->output();
      const ir::Type& sized =
          is_conversion(*part.node) ? fact_of(*part.node->input(0)).type : operands.output();
      results.push_back({value, {{value->type().element(), sized.dims(), value->type().layout()}}});
      if (value->is_output()) continue;
      results.back().offset = reserved_bytes;
      reserved_bytes += round_up(results.back().fact.type.byte_size(), kAlignment);
    }

    BoundKernel whole;
    for (const Part& part : parts_) {
      PartMemory memory{.output_offset = result_for(*part.node->output())->offset,
                        .reserved_bytes = reserved_bytes};
      for (const Value* input : part.node->inputs()) {
        const Tensor& constant = part.constants[memory.inputs.size()];
        PartInput& place = memory.inputs.emplace_back();
        if (input == nullptr || input->constant()) {
          place.constant = constant ? &constant : nullptr;
        } else if (const auto result = result_for(*input); result != results.end()) {
          place.offset = result->offset;
        } else {
          place.input = input_numbers_.at(input);
        }
      }
      std::optional<BoundKernel> bound =
          bind_part(*part.kernel, Operands(*part.node, fact_of), std::move(memory));
      if (!bound) return std::nullopt;
      if (bound->multiply_adds) whole.multiply_adds = bound->multiply_adds;
      whole.then(*std::move(bound));
    }
    return whole;
  }

 private:
  struct Part {
    const Node* node;
    KernelPtr kernel;
    std::vector<Tensor> constants;  ///< For each input that is one, and is not prepacked.
  };

  /// A part's output, for one set of sizes.
  struct Result {
    const Value* value;
    ir::Fact fact;
    std::optional<size_t> offset;  ///< In scratch memory. Empty for the node's own output.
  };

  static bool is_conversion(const Node& part) { return part.op().is<ops::Reorder, ops::Cast>(); }

  ir::Graph graph_;
  ir::ValueMap<size_t> input_numbers_;  // For the graph's inputs, among the node's.
  std::vector<Part> parts_;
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

const KernelDef kFallback{.offer = offer_fallback, .make = make_fallback, .takes_free_sizes = true};

}  // namespace graphopt::cpu
