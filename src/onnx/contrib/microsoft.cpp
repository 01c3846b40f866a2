#include <array>

#include "onnx/translate/translation.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

// The ops of com.microsoft that ONNX Runtime leaves in the models it saves. They are decomposed into
// standard ops, which our own passes fuse again.

namespace graphopt::importer {
namespace {

Value* activated(Translation& node, Value* value, const std::string& name, const ir::Floats& parameters) {
  if (name.empty()) return value;
  if (name == "Clip" && parameters.size() == 2)
    return node(name,
                {value, node.scalar_like(value, parameters[0]), node.scalar_like(value, parameters[1])});
  constexpr std::array kNames{"alpha", "beta"};
  if (parameters.size() > kNames.size())
    node.refuse(ErrorCode::InvalidModel, "its activation has too many parameters");
  Attributes stated;
  for (const float parameter : parameters) stated.emplace_back(kNames[stated.size()], parameter);
  return node(name, {value}, stated);
}

Values fused_conv(Translation& node) {
  const auto activation = node.take<std::string>("activation", "");
  const auto parameters = node.take("activation_params", ir::Floats{});
  Value* residual = node.optional_input(3);
  node.inputs.resize(3);
  return {activated(node, node.plus(node.emit_as("Conv")[0], residual), activation, parameters)};
}

Values fused_gemm(Translation& node) {
  const auto activation = node.take<std::string>("activation", "");
  Attributes stated;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (auto value = node.take("activation_" + name)) stated.emplace_back(name, *std::move(value));
  }
  Value* product = node.emit_as("Gemm")[0];
  return {activation.empty() ? product : node(activation, {product}, stated)};
}

Values fused_matmul(Translation& node) {
  const auto factor = [&](size_t index, const std::string& letter) {
    const bool moves_batch = node.take_int("transBatch" + letter, 0) != 0;
    const bool swaps = node.take_int("trans" + letter, 0) != 0;
    Value* value = node.input(index);
    if ((!moves_batch && !swaps) || node.rank_of(value) < 2) return value;
    Ints order = ops::first_integers(node.rank_of(value));
    if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (swaps) std::swap(order[order.size() - 2], order.back());
    return node.transpose(value, order);
  };
  Value* product = node("MatMul", {factor(0, "A"), factor(1, "B")});
  const float alpha = node.take("alpha", 1.0F);
  return {alpha == 1 ? product : node("Mul", {product, node.scalar_like(product, alpha)})};
}

Values gelu(Translation& node) {
  return {node("Gelu", {node.plus(node.input(0), node.optional_input(1))},
               {{"approximate", node.op == "FastGelu" ? "tanh" : "none"}})};
}

Values quick_gelu(Translation& node) { return node.emit_self(); }

/// The result, and if that is asked for, the factor that gave it a mean square of one.
Values simplified_norm(Translation& node, Value* x, Value* scale, int64_t axis, float epsilon) {
  const auto [root, normalized] = root_mean_square(node, x, scale, axis, epsilon);
  return {normalized, node.output_count > 1 ? node("Reciprocal", {root}) : nullptr};
}

Values simplified_layer_normalization(Translation& node) {
  node.take("stash_type");
  return simplified_norm(node, node.input(0), node.input(1), node.take_int("axis", -1),
                         node.take("epsilon", 1e-5F));
}

constexpr float kBertEpsilon = 1e-12F;

/// Gives the result, the mean, the inverse standard deviation and the sum that it normalizes.
Values skip_layer_normalization(Translation& node) {
  const bool is_simplified = node.op != "SkipLayerNormalization";
  const float epsilon = node.take("epsilon", kBertEpsilon);
  Value* sum =
      node("Add", {node.plus(node.input(0), node.optional_input(is_simplified ? 3 : 4)), node.input(1)});
  if (is_simplified) {
    const Values results = simplified_norm(node, sum, node.input(2), -1, epsilon);
    return {results[0], nullptr, results[1], sum};
  }
  Values results = node.emit("LayerNormalization", {sum, node.input(2), node.optional_input(3)},
                             {{"epsilon", epsilon}}, node.output_count > 1 ? 3 : 1);
  results.push_back(sum);
  return results;
}

/// Gives the result, the length of each sequence by its mask, and the sum of the embeddings.
Values embed_layer_normalization(Translation& node) {
  node.take("mask_index_type");
  Value* words = node.input(0);
  Value* positions = node.optional_input(8);
  if (positions == nullptr) positions = node.count_up(node.constant(int64_t{0}), node.size(words, 1));
  Value* sum =
      node("Add", {node("Gather", {node.input(2), words}), node("Gather", {node.input(3), positions})});
  if (node.optional_input(1) != nullptr)
    sum = node("Add", {sum, node("Gather", {node.input(4), node.input(1)})});
  Value* mask = node.optional_input(7);
  Value* lengths = mask != nullptr
                       ? node("ReduceSum", {mask, node.constant(Ints{1})}, {{"keepdims", int64_t{0}}})
                       : node("Expand", {node.scalar_like(words, 0), node.size(words, 0)});
  return {node("LayerNormalization", {sum, node.input(5), node.input(6)},
               {{"epsilon", node.take("epsilon", kBertEpsilon)}}),
          lengths, sum};
}

}  // namespace

Translators microsoft_translators() {
  Translators all{{"BiasGelu", gelu},
                  {"EmbedLayerNormalization", embed_layer_normalization},
                  {"FastGelu", gelu},
                  {"FusedConv", fused_conv},
                  {"FusedGemm", fused_gemm},
                  {"FusedMatMul", fused_matmul},
                  {"Gelu", gelu},
                  {"QuickGelu", quick_gelu},
                  {"SimplifiedLayerNormalization", simplified_layer_normalization},
                  {"SkipLayerNormalization", skip_layer_normalization},
                  {"SkipSimplifiedLayerNormalization", skip_layer_normalization}};
  for (const auto more :
       {microsoft_attention_translators, microsoft_block_translators, microsoft_quantized_translators})
    all.merge(more());
  return all;
}

}  // namespace graphopt::importer
