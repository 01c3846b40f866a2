#include <array>
#include <cmath>

#include "onnx/translate/attention_heads.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

// The ops of com.microsoft that ONNX Runtime leaves in the models it saves. They are decomposed into
// standard ops, which our own passes fuse again.

namespace graphopt::importer {
namespace {

Value* plus(Translation& node, Value* value, Value* addend) {
  return addend != nullptr ? node("Add", {value, addend}) : value;
}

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
  return {activated(node, plus(node, node.emit_as("Conv")[0], residual), activation, parameters)};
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
  return {node("Gelu", {plus(node, node.input(0), node.optional_input(1))},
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
      node("Add", {plus(node, node.input(0), node.optional_input(is_simplified ? 3 : 4)), node.input(1)});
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

/// Which keys each query may see, as booleans that broadcast to [batch, heads, queries, keys]. A list holds
/// where each sequence ends, and if it is twice that long, where each begins.
Value* visible_keys(Translation& node, Value* mask, Value* keys) {
  const int64_t rank = node.rank_of(mask);
  if (rank > 3) node.refuse(ErrorCode::Unsupported, "a mask of rank {} is not supported", rank);
  if (rank > 1)
    return node.unsqueeze(node("Greater", {mask, node.scalar_like(mask, 0)}),
                          rank == 2 ? Ints{1, 2} : Ints{1});
  Value* list = node.unsqueeze(node.cast(mask, ElementType::Int64), {1, 2, 3});
  Value* batch = node.size(node.input(0), 0);
  Value* length = node.size(list, 0);
  Value* ends = node("Slice", {list, node.constant(Ints{0}), batch});
  Value* starts =
      node("Where", {node("Equal", {length, node("Add", {batch, batch})}),
                     node("Slice", {list, node("Sub", {length, batch}), length}), node.constant(int64_t{0})});
  return node("And", {node("Less", {keys, ends}), node("GreaterOrEqual", {keys, starts})});
}

/// Queries, keys and values, each as [batch, heads, positions, size].
Values project_heads(Translation& node) {
  Value* heads = take_head_count(node, "num_heads");
  const auto sizes = node.take("qkv_hidden_sizes", Ints{});
  Value* x = node.input(0);
  Value* all = plus(node, node("MatMul", {x, node.input(1)}), node.optional_input(2));
  Values parts =
      node.emit("Split", {all, node.constant(sizes)}, {{"axis", int64_t{2}}, {"num_outputs", int64_t{3}}}, 3);
  for (Value*& part : parts) part = split_heads(node, part, heads);
  return parts;
}

/// Inputs: x, weights, bias, mask, the past keys and values, and a bias for the scores.
Values packed_attention(Translation& node) {
  for (const char* feature : {"do_rotary", "past_present_share_buffer"}) {
    if (node.take_int(feature, 0) != 0) node.refuse(ErrorCode::Unsupported, "{} is not supported", feature);
  }
  node.take("rotary_embedding_dim");
  Values heads = project_heads(node);
  if (Value* past = node.optional_input(4)) {
    for (const int64_t i : {0, 1})
      heads[i + 1] =
          node("Concat", {node("Gather", {past, node.constant(i)}), heads[i + 1]}, {{"axis", int64_t{2}}});
  }
  const float scale = node.take("scale", 0.0F);
  Value* scores =
      node("MatMul", {scaled_queries(node, heads[0], scale != 0 ? std::optional(scale) : std::nullopt),
                      node.transpose(heads[1], {0, 1, 3, 2})});
  scores = plus(node, scores, node.optional_input(5));

  Value* total = node.size(heads[1], 2);
  const auto keys = [&] { return node.count_up(node.constant(int64_t{0}), total); };
  // The mask is defined as a penalty, which a score may outweigh.
  const float filter = node.take("mask_filter_value", -10000.0F);
  if (Value* mask = node.optional_input(3)) {
    scores =
        node("Add", {scores, node("Where", {visible_keys(node, mask, keys()), node.scalar_like(scores, 0),
                                            node.scalar_like(scores, filter)})});
  }
  if (node.take_int("unidirectional", 0) != 0) {
    Value* queries = node.count_up(node("Sub", {total, node.size(heads[0], 2)}), total);
    scores = node("Where", {node("LessOrEqual", {keys(), node.unsqueeze(queries, {1})}), scores,
                            node.scalar_like(scores, -INFINITY)});
  }

  Values results{merge_heads(node, node("MatMul", {node("Softmax", {scores}), heads[2]}))};
  if (node.output_count > 1)
    results.push_back(node.list({node.unsqueeze(heads[1], {0}), node.unsqueeze(heads[2], {0})}));
  return results;
}

}  // namespace

Translators microsoft_translators() {
  Translators all{{"Attention", packed_attention},
                  {"BiasGelu", gelu},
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
  all.merge(microsoft_quantized_translators());
  return all;
}

}  // namespace graphopt::importer
