#include "tools/quantize/coverage.h"

#include <algorithm>
#include <ranges>

#include "ops/common/gemm_like.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/pooling/pooling.h"
#include "passes/quantize/quantize.h"
#include "tensor/elements.h"

namespace graphopt::tools {
namespace {

using ir::Node;
using ir::Value;

bool is_real(const Value* value) {
  return value != nullptr && value->type().is_tensor() && value->type().element() == ElementType::Float32;
}

bool is_average(const Node& node) {
  return node.op().is<ops::AveragePool>() || node.op().name() == "GlobalAveragePool";
}

/// The inputs that hold a network's activations.
std::vector<const Value*> activations_of(const Node& node) {
  std::vector<const Value*> values;
  for (const Value* input : passes::only_picks(node) ? node.inputs().first(1) : node.inputs()) {
    if (input != nullptr && !input->constant()) values.push_back(input);
  }
  return values;
}

}  // namespace

std::optional<size_t> filter_axis_of(const Node& node) {
  const ir::Op& op = node.op();
  if (!op.is<ops::Conv, ops::MatMul, ops::Gemm>() || !is_real(node.input(0)) ||
      activations_of(node) != std::vector<const Value*>{node.input(0)})
    return std::nullopt;
  const Tensor weights = node.input(1)->constant()->tensor();
  const size_t rank = weights.shape().size();
  if (weights.size() == 0) return std::nullopt;
  if (op.is<ops::Conv>()) return rank <= 4 ? std::optional<size_t>(0) : std::nullopt;
  const ops::Gemm gemm = ops::gemm_attributes(op);
  if (rank != 2 || gemm.transpose_a || gemm.alpha != 1 || gemm.beta != 1) return std::nullopt;
  return gemm.transpose_b ? 0 : 1;
}

Coverage::Coverage(const ir::Graph& graph, Exclusions excluded)
    : graph_(graph), excluded_(std::move(excluded)) {
  for (const Node& node : graph.nodes()) trace(node);
  for (const Node& node : graph.nodes() | std::views::reverse) cover(node);
  const auto list = [&](std::span<Value* const> values) {
    for (const Value* value : values) {
      if (quantized_.contains(value)) tensors_.push_back(value);
    }
  };
  list(graph.inputs());
  for (const Node& node : graph.nodes()) list(node.outputs());
}

void Coverage::trace(const Node& node) {
  if (excluded_.contains(&node) || !is_real(node.output())) return;
  const auto inputs = activations_of(node);
  if (!filter_axis_of(node)) {
    const auto is_traced = [&](const Value* input) { return sources_.contains(input); };
    if (inputs.empty() || !std::ranges::all_of(inputs, is_traced)) return;
    const auto has_first_source = [&](const Value* input) {
      return source_of(input) == source_of(inputs[0]);
    };
    if (node.op().traits().elementwise && std::ranges::all_of(inputs, has_first_source)) {
      sources_[node.output()] = source_of(inputs[0]);
      return;
    }
    if (!passes::only_picks(node) && !is_average(node) &&
        !node.op().is<ops::Concat, ops::Add, ops::Sub, ops::Mul>())
      return;
  }
  for (const Value* output : node.outputs()) sources_[output] = output;
}

const Value* Coverage::source_of(const Value* value) const { return sources_.at(value); }

/// Whether a sum with it can be part of the layer that gives it, and so need not be rounded first.
bool Coverage::can_take_residual(const Value* value) const {
  return value->is_read_once() && filter_axis_of(*source_of(value)->producer());
}

void Coverage::cover(const Node& node) {
  if (!sources_.contains(node.output())) return;
  const bool is_layer = filter_axis_of(node).has_value();
  const auto& wanted = node.op().traits().elementwise ? needed_ : quantized_;
  const auto is_wanted = [&](const Value* output) { return wanted.contains(output); };
  if (!is_layer && std::ranges::none_of(node.outputs(), is_wanted)) return;
  covered_.insert(&node);

  auto inputs = activations_of(node);
  needed_.insert(inputs.begin(), inputs.end());
  if (source_of(node.output()) != node.output()) return;
  if (node.op().is<ops::Add>()) {
    const auto taker =
        std::ranges::find_if(inputs, [&](const Value* input) { return can_take_residual(input); });
    if (taker != inputs.end()) inputs.erase(taker);
  }
  quantized_.insert(inputs.begin(), inputs.end());
}

QuantParamMap Coverage::quant_params(const ir::ValueMap<Range>& ranges) const {
  QuantParamMap params;
  for (const Value* value : tensors_ | std::views::reverse) {
    const Node& reader = *value->uses().front().node;
    const bool is_only_joined = value->uses().size() == 1 && reader.op().is<ops::Concat>();
    const Range& range = ranges.at(value);
    params[value] =
        is_only_joined ? params.at(reader.output()) : ops::QuantParams::spanning(range.least, range.greatest);
  }
  for (const Value* value : tensors_) {
    const Node* node = value->producer();
    if (node != nullptr && covers(*node) && passes::only_picks(*node))
      params[value] = params.at(node->input(0));
  }
  return params;
}

std::vector<FloatNode> Coverage::in_float() const {
  std::vector<FloatNode> nodes;
  for (const Node& node : graph_.nodes()) {
    if (covers(node) || node.op().traits().view || !is_floating(node.output()->type().element())) continue;
    const auto exclusion = excluded_.find(&node);
    const auto inputs = activations_of(node);
    const bool follows_float =
        std::ranges::any_of(inputs, [&](const Value* input) { return !sources_.contains(input); });
    nodes.push_back({node.name(), std::string(node.op().name()),
                     exclusion != excluded_.end()                     ? exclusion->second
                     : sources_.contains(node.output())               ? "no quantized layer reads its result"
                     : follows_float && !node.op().traits().gemm_like ? "its input is in float"
                                                                      : "it has no 8-bit form"});
  }
  return nodes;
}

const Node* find_crushed_concat(const Value* value, float step, const ir::ValueMap<Range>& ranges) {
  constexpr float kFewestSteps = 4;
  std::vector<const Value*> pending{value};
  std::set<const Node*> seen{nullptr};
  while (!pending.empty()) {
    const Node* node = pending.back()->producer();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    const bool joins = node->op().is<ops::Concat>();
    if (!joins && !passes::only_picks(*node)) continue;
    for (const Value* part : activations_of(*node)) {
      const float span = joins ? ranges.at(part).span() : 0;
      if (span > 0 && span < kFewestSteps * step) return node;
      pending.push_back(part);
    }
  }
  return nullptr;
}

}  // namespace graphopt::tools
