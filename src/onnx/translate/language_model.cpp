#include "onnx/translate/attention_heads.h"

// Layers of language models: rotary embeddings, linear attention and causal convolution.

namespace graphopt::importer {
namespace {

/// Inputs: x, cosines, sines, and the positions at which to look those up.
Values rotary_embedding(Translation& node) {
  Value* x = node.input(0);
  const int64_t packed_heads = node.take_int("num_heads", 0);
  if (packed_heads < 1 && x->type().rank() == 3)
    node.refuse(ErrorCode::InvalidModel, "num_heads cannot be {}", packed_heads);
  const auto table = [&](size_t input) {
    Value* positions = node.optional_input(3);
    return positions != nullptr ? node("Gather", {node.input(input), positions}) : node.input(input);
  };
  const Rotary rotary{node.take_int("interleaved", 0) != 0, node.take_int("rotary_embedding_dim", 0),
                      table(1), table(2)};
  return {rotary.applied_to(node, x, packed_heads)};
}

/// One position of LinearAttention. Its state is [batch, heads, key size, value size]; the others are rows,
/// or for the decay a column, beside that.
ir::Graph linear_attention_step(const Translation& node, bool has_decay, bool has_rate) {
  ir::Graph body;
  Translation step({.origin = node.origin}, body);
  const auto input = [&](const char* name) {
    return body.add_input(name, ir::Type::without_rank(ElementType::Float32));
  };
  Value* state = input("state");
  Value* queries = input("queries");
  Value* key = input("key");
  Value* value = input("value");
  if (has_decay) state = step("Mul", {state, input("decay")});
  if (has_rate) value = step("Mul", {step("Sub", {value, step("MatMul", {key, state})}), input("rate")});
  state = step("Add", {state, step("Mul", {step.transpose(key, {0, 1, 3, 2}), value})});
  body.add_output("next_state", state);
  body.add_output("result", step("MatMul", {queries, state}));
  return body;
}

/// Inputs: packed queries, keys and values, the past state, the logarithm of its decay, and the update rate.
Values linear_attention(Translation& node) {
  node.take("chunk_size");
  const auto rule = node.take<std::string>("update_rule", "gated_delta");
  Value* decay = node.optional_input(4);
  Value* rate = node.optional_input(5);
  if (rule != (decay != nullptr ? (rate != nullptr ? "gated_delta" : "gated")
                                : (rate != nullptr ? "delta" : "linear")))
    node.refuse(ErrorCode::InvalidModel,
                "the update rule {} does not go with the decay and beta that it is given", quote(rule));
  Value* query_heads = take_head_count(node, "q_num_heads");
  Value* heads = take_head_count(node, "kv_num_heads");
  const auto unpacked = [&](Value* packed, Value* count) {
    return unpack_heads(node, node.cast(packed, ElementType::Float32), count);
  };

  const float scale = node.take("scale", 0.0F);
  Value* queries = scaled_queries(node, unpacked(node.input(0), query_heads),
                                  scale != 0 ? std::optional(scale) : std::nullopt);
  Value* keys = unpacked(node.input(1), heads);
  Value* values = unpacked(node.input(2), heads);
  Value* batch = node.size(keys, 0);
  Value* length = node.size(keys, 1);
  Value* past = node.optional_input(3);
  Values operands{
      past != nullptr
          ? node.cast(past, ElementType::Float32)
          : node("ConstantOfShape", {node.list({batch, heads, node.size(keys, 3), node.size(values, 3)})}),
      node.reshape(queries,
                   node.list({batch, length, heads, node("Div", {query_heads, heads}), node.size(keys, 3)})),
      node.unsqueeze(keys, {3}), node.unsqueeze(values, {3})};
  if (decay != nullptr) operands.push_back(node.unsqueeze(node("Exp", {unpacked(decay, heads)}), {4}));
  if (rate != nullptr) operands.push_back(node.unsqueeze(node.cast(rate, ElementType::Float32), {3, 4}));

  node.require_all_taken();
  node.attributes = {{"num_scan_inputs", std::ssize(operands) - 1},
                     {"scan_input_axes", Ints(operands.size() - 1, 1)},
                     {"scan_output_axes", Ints{1}}};
  node.bodies = {
      std::make_shared<const ir::Graph>(linear_attention_step(node, decay != nullptr, rate != nullptr))};
  Value* model = node.input(0);
  node.inputs = operands;
  node.output_count = 2;
  const Values results = node.emit_as("Scan");
  Value* packed =
      node.reshape(results[1], node.list({batch, length, node("Mul", {query_heads, node.size(values, 3)})}));
  return {node.cast_like(packed, model), node.cast_like(results[0], past != nullptr ? past : model)};
}

/// Inputs: x as [batch, channels, positions], weights, a bias, and the positions that came before.
Values causal_conv_with_state(Translation& node) {
  const auto activation = node.take<std::string>("activation", "none");
  if (activation != "none" && activation != "silu" && activation != "swish")
    node.refuse(ErrorCode::InvalidModel, "the activation {} is not none, silu or swish", quote(activation));
  Value* x = node.input(0);
  Value* weights = node.input(1);
  ir::Dim channels = weights->type().rank() == 3 ? weights->dims()[0] : ir::Dim::unknown();
  if (!channels.is_static() && x->type().rank() == 3) channels = x->dims()[1];
  if (!channels.is_static()) node.refuse(ErrorCode::Unsupported, "the number of its channels must be known");

  Value* past = node.optional_input(3);
  if (past == nullptr) {
    Value* kept = node("Sub", {node.size(weights, 2), node.constant(Ints{1})});
    past = node("Expand", {node.scalar_like(x, 0), node.list({node.size(x, 0), node.size(x, 1), kept})});
  }
  Value* all = node("Concat", {past, x}, {{"axis", int64_t{2}}});
  Value* y = node("Conv", {all, weights, node.optional_input(2)}, {{"group", channels.value()}});
  return {activation == "none" ? y : node("QuickGelu", {y}, {{"alpha", 1.0F}}),
          node("Slice", {all, node.size(x, 2), node.constant(Ints{INT64_MAX}), node.constant(Ints{2})})};
}

}  // namespace

Translators language_model_translators() {
  return {{"CausalConvWithState", causal_conv_with_state},
          {"LinearAttention", linear_attention},
          {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace graphopt::importer
