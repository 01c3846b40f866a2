#include "tools/quantize/qdq.h"

#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "ir/clone.h"
#include "ops/quantization/quantized.h"

namespace graphopt::tools {
namespace {

using ir::Node;
using ir::Value;

struct Weights {
  Tensor quantized;
  Tensor scales;
};

/// Symmetric, from -127 to 127, which every runtime's integer kernels take.
Weights quantize_weights(const Tensor& reals, size_t axis, bool per_channel) {
  constexpr float kLargest = 127;
  const Shape& shape = reals.shape();
  Weights weights{Tensor::uninitialized(ElementType::Int8, shape),
                  Tensor(ElementType::Float32, per_channel ? Shape{shape[axis]} : Shape{})};
  const std::span scales(weights.scales.data<float>(), weights.scales.size());
  const size_t run = axis == 0 ? reals.size() / shape[0] : 1;
  const auto scale_of = [&](size_t i) -> float& { return scales[i / run % scales.size()]; };
  const auto* from = reals.data<float>();
  for (size_t i = 0; i < reals.size(); ++i) scale_of(i) = std::max(scale_of(i), std::abs(from[i]) / kLargest);
  for (float& scale : scales) {
    if (!std::isnormal(scale)) scale = 1;
  }
  auto* to = weights.quantized.data<int8_t>();
  for (size_t i = 0; i < reals.size(); ++i)
    to[i] =
        static_cast<int8_t>(std::fmin(std::fmax(std::nearbyint(from[i] / scale_of(i)), -kLargest), kLargest));
  return weights;
}

class Copy {
 public:
  explicit Copy(const ir::Graph& original, QuantParamMap params = {}, bool per_channel = true)
      : params_(std::move(params)), per_channel_(per_channel) {
    for (const Value* input : original.inputs())
      copier_.map(input, graph_.add_input(input->name, input->type()));
  }

  void add(const Node& node) { copier_.copy(node); }

  /// Adds a node that reads rounded values.
  Node& add_rounded(const Node& node) {
    ir::Values inputs;
    const std::optional<size_t> axis = filter_axis_of(node);
    for (const Value* input : node.inputs())
      inputs.push_back(axis && inputs.size() == 1 ? rounded_weights(input, *axis) : rounded(input));
    return graph_.add_node({node.shared_op(), std::move(inputs), node.outputs().size(), node.origins});
  }

  void replace(const Value* original, Value* copy) {
    copy->name = original->name;
    copier_.map(original, copy);
  }

  Value* copy_of(const Value* original) { return copier_.copy_of(original); }
  void add_output(std::string name, Value* value) { graph_.add_output(std::move(name), value); }
  void add_output(Value* value) { add_output(text("probe {}", graph_.outputs().size()), value); }
  ir::Graph take() { return std::move(graph_); }

 private:
  static void name_after(const Value* original, Value* made, std::string_view suffix) {
    made->name = text("{}_{}", original->name, suffix);
    if (Node* node = made->producer()) node->origins = {{made->name, std::string(node->op().name())}};
  }

  Value* rounded(const Value* original) {
    const auto found = params_.find(original);
    if (found == params_.end()) return copy_of(original);
    Value*& reals = rounded_[{original, 0}];
    if (reals != nullptr) return reals;
    Value* quantized = ops::add_quantize_linear(build_, copy_of(original), found->second);
    reals = ops::add_dequantize_linear(build_, quantized, found->second);
    name_after(original, quantized, "quantized");
    name_after(original, reals, "dequantized");
    return reals;
  }

  Value* rounded_weights(const Value* original, size_t axis) {
    Value*& reals = rounded_[{original, axis}];
    if (reals != nullptr) return reals;
    const Weights weights = quantize_weights(original->constant()->tensor(), axis, per_channel_);
    Value* quantized = build_.constant(weights.quantized);
    reals = build_.add(ops::DequantizeLinear(static_cast<int64_t>(axis)),
                       {quantized, build_.constant(weights.scales),
                        build_.constant(Tensor(ElementType::Int8, weights.scales.shape()))});
    name_after(original, quantized, "quantized");
    name_after(original, reals, "dequantized");
    return reals;
  }

  ir::Graph graph_;
  ir::Copier copier_{graph_};
  ir::GraphBuilder build_{graph_};
  QuantParamMap params_;
  bool per_channel_;
  std::map<std::pair<const Value*, size_t>, Value*> rounded_;  // Weights may be shared along different axes.
};

}  // namespace

ir::Graph with_qdq(const ir::Graph& graph, const Coverage& coverage, const QuantParamMap& params,
                   bool per_channel) {
  Copy copy(graph, params, per_channel);
  for (const Node& node : graph.nodes()) {
    if (!coverage.covers(node)) {
      copy.add(node);
      continue;
    }
    const Node& rounded = copy.add_rounded(node);
    for (size_t i = 0; i < node.outputs().size(); ++i) copy.replace(node.output(i), rounded.output(i));
  }
  for (const auto& [name, value] : graph.outputs()) copy.add_output(name, copy.copy_of(value));
  return copy.take();
}

ir::Graph with_layer_comparisons(const ir::Graph& graph, std::span<const Node* const> layers,
                                 const QuantParamMap& params, bool per_channel) {
  Copy copy(graph, params, per_channel);
  for (const Node& node : graph.nodes()) copy.add(node);
  for (const Node* layer : layers) {
    copy.add_output(copy.add_rounded(*layer).output());
    copy.add_output(copy.copy_of(layer->output()));
  }
  return copy.take();
}

ir::Graph with_outputs(const ir::Graph& graph, std::span<const Value* const> values) {
  Copy copy(graph);
  for (const Node& node : graph.nodes()) copy.add(node);
  for (const Value* value : values) copy.add_output(copy.copy_of(value));
  return copy.take();
}

}  // namespace graphopt::tools
