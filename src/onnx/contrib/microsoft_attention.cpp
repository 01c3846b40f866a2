#include <array>
#include <cmath>

#include "onnx/translate/attention_heads.h"
#include "ops/attention/cache.h"

// The spellings of attention in com.microsoft, and its rotary embedding.

namespace graphopt::importer {
namespace {

void refuse_if_set(Translation& node, std::initializer_list<const char*> attributes) {
  for (const char* name : attributes) {
    if (node.take_int(name, 0) != 0) node.refuse(ErrorCode::Unsupported, "{} is not supported", name);
  }
}

void refuse_inputs_from(const Translation& node, size_t first, std::string_view what) {
  for (size_t i = first; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != nullptr)
      node.refuse(ErrorCode::Unsupported, "input {} is not supported: it is for {}", i, what);
  }
}

std::optional<float> take_scale(Translation& node) {
  const float scale = node.take("scale", 0.0F);
  return scale != 0 ? std::optional(scale) : std::nullopt;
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

/// What Attention, QAttention and MultiHeadAttention share. The queries follow any past keys.
Value* attend_with_padding(Translation& node, GroupedAttention attention, Value* mask) {
  Value* total = node.size(attention.keys, 2);
  // The mask is defined as a penalty, which a score may outweigh.
  const float filter = node.take("mask_filter_value", -10000.0F);
  if (mask != nullptr) {
    Value* is_visible = visible_keys(node, mask, node.count_up(node.constant(int64_t{0}), total));
    attention.bias = node.plus(node("Where", {is_visible, node.scalar_like(attention.queries, 0),
                                              node.scalar_like(attention.queries, filter)}),
                               attention.bias);
  }
  ops::Attention op;
  op.causal = node.take_int("unidirectional", 0) != 0;
  if (op.causal) attention.starts = node("Sub", {total, node.size(attention.queries, 2)});
  return merge_heads(node, attention.emit(node, op, take_scale(node)));
}

/// `all` has the queries, keys and values side by side, and `past` has keys and values stacked.
Values attend_to_packed(Translation& node, Value* all, Value* mask, Value* past, Value* bias) {
  refuse_if_set(node, {"do_rotary", "past_present_share_buffer"});
  node.take("rotary_embedding_dim");
  Value* count = take_head_count(node, "num_heads");
  Values heads = node.emit("Split", {all, node.constant(node.take("qkv_hidden_sizes", Ints{}))},
                           {{"axis", int64_t{2}}, {"num_outputs", int64_t{3}}}, 3);
  for (Value*& part : heads) part = split_heads(node, part, count);
  for (int64_t i = 0; i < 2 && past != nullptr; ++i)
    heads[i + 1] =
        node("Concat", {node("Gather", {past, node.constant(i)}), heads[i + 1]}, {{"axis", int64_t{2}}});
  Values results{attend_with_padding(node, {heads[0], heads[1], heads[2], bias}, mask)};
  if (node.output_count > 1)
    results.push_back(node.list({node.unsqueeze(heads[1], {0}), node.unsqueeze(heads[2], {0})}));
  return results;
}

/// Inputs: x, weights, bias, mask, the past keys and values, and a bias for the scores.
Values packed_attention(Translation& node) {
  Value* all = node.plus(node("MatMul", {node.input(0), node.input(1)}), node.optional_input(2));
  return attend_to_packed(node, all, node.optional_input(3), node.optional_input(4), node.optional_input(5));
}

/// Inputs: x, weights, bias, the scales of the first two, mask, their zero points, and the past.
Values quantized_attention(Translation& node) {
  Value* sums =
      node("MatMulInteger", {node.input(0), node.input(1), node.optional_input(6), node.optional_input(7)});
  Value* all =
      node("Mul", {node.cast_like(sums, node.input(3)), node("Mul", {node.input(3), node.input(4)})});
  return attend_to_packed(node, node("Add", {all, node.input(2)}), node.optional_input(5),
                          node.optional_input(8), nullptr);
}

/// Each as [batch, heads, positions, size]. They may come interleaved in a tensor of rank 5, and keys and
/// values that have this form already have their bias too.
Values separate_heads(Translation& node) {
  Value* count = take_head_count(node, "num_heads");
  Values heads;
  std::array<bool, 3> has_bias{};
  for (size_t i = 0; heads.size() < has_bias.size(); ++i) {
    Value* x = node.input(i);
    if (node.rank_of(x) != 5) {
      has_bias[heads.size()] = node.rank_of(x) == 4;
      heads.push_back(node.rank_of(x) == 4 ? x : split_heads(node, x, count));
      continue;
    }
    for (int64_t part = 0; heads.size() < has_bias.size(); ++part)
      heads.push_back(
          node.transpose(node("Gather", {x, node.constant(part)}, {{"axis", int64_t{3}}}), {0, 2, 1, 3}));
  }
  Value* start = node.constant(Ints{0});
  for (size_t i = 0; i < heads.size() && node.optional_input(3) != nullptr; ++i) {
    Value* size = node.size(heads[i], 3);
    Value* end = node("Add", {start, node("Mul", {count, size})});
    Value* bias = node("Slice", {node.input(3), std::exchange(start, end), end});
    if (!has_bias[i])
      heads[i] =
          node("Add", {heads[i], node.reshape(bias, node.list({count, node.constant(Ints{1}), size}))});
  }
  return heads;
}

/// Inputs: queries, keys, values, their bias, a mask, a bias for the scores, past keys and past values.
Values multi_head_attention(Translation& node) {
  refuse_inputs_from(node, 8, "a cache that is shared with the output");
  if (node.output_count > 3) node.refuse(ErrorCode::Unsupported, "its scores cannot be an output");
  Values heads = separate_heads(node);
  for (size_t i = 1; i < heads.size() && node.optional_input(6) != nullptr; ++i)
    heads[i] = node("Concat", {node.input(5 + i), heads[i]}, {{"axis", int64_t{2}}});
  return {attend_with_padding(node, {heads[0], heads[1], heads[2], node.optional_input(5)},
                              node.optional_input(4)),
          heads[1], heads[2]};
}

/// The rows of the two tables from input `first` on, at positions of [batch or 1, count].
Rotary rotary_at(Translation& node, size_t first, Value* positions, bool is_interleaved, int64_t turned) {
  const auto rows = [&](size_t input) { return node("Gather", {node.input(input), positions}); };
  return {is_interleaved, turned, rows(first), rows(first + 1)};
}

/// `count` positions from each of `starts` on.
Value* positions_from(Translation& node, Value* starts, Value* count) {
  return node("Add", {node.reshape(starts, node.constant(Ints{-1, 1})),
                      node.count_up(node.constant(int64_t{0}), count)});
}

/// How many elements of a head a table turns.
int64_t turned_by(const Translation& node, const Value* table) {
  if (node.rank_of(table) != 2 || !table->dims()[1].is_static())
    node.refuse(ErrorCode::Unsupported, "its rotary tables must be matrices with rows of a known length");
  return 2 * table->dims()[1].value();
}

/// Inputs: x, its positions or just the first, cosines and sines.
Values rotary_embedding_of_microsoft(Translation& node) {
  refuse_if_set(node, {"is_packed_batching"});
  if (node.take("scale", 1.0F) != 1) node.refuse(ErrorCode::Unsupported, "a scale is not supported");
  Value* x = node.input(0);
  Value* positions = node.input(1);
  if (node.rank_of(positions) < 2) positions = positions_from(node, positions, node.size(x, -2));
  const int64_t stated = node.take_int("rotary_embedding_dim", 0);
  const int64_t turned = stated > 0 ? stated : turned_by(node, node.input(2));
  const Rotary rotary = rotary_at(node, 2, positions, node.take_int("interleaved", 0) != 0, turned);
  const int64_t heads = node.take_int("num_heads", 0);
  if (node.rank_of(x) == 4 || (stated > 0 && heads > 0)) return {rotary.applied_to(node, x, heads)};
  Value* split = split_heads(node, x, node("Div", {node.size(x, 2), node.constant(Ints{turned})}));
  return {merge_heads(node, rotary.applied_to(node, split, 0))};
}

/// GroupQueryAttention's inputs.
struct Gqa {
  enum Input : uint8_t {
    Queries,
    Keys,
    Values,
    PastKeys,
    PastValues,
    Lasts,
    Total,
    Cosines,
    Sines,
    Positions,
    Bias,
    Sinks,
    Rest
  };
};

/// Queries, keys and values, each packed.
Values grouped_operands(Translation& node, int64_t heads, int64_t shared) {
  if (node.optional_input(Gqa::Keys) != nullptr)
    return {node.input(Gqa::Queries), node.input(Gqa::Keys), node.input(Gqa::Values)};
  Value* size = node("Div", {node.size(node.input(0), 2), node.constant(Ints{heads + 2 * shared})});
  return node.emit("Split", {node.input(0), node("Mul", {size, node.constant(Ints{heads, shared, shared})})},
                   {{"axis", int64_t{2}}}, 3);
}

/// Where each sequence's new entries go. Those of a first prompt go to 0, with their padding behind them.
Value* cache_starts(Translation& node, Value* count) {
  const auto as_list = [&](size_t input) {
    return node.reshape(node.cast(node.input(input), ElementType::Int64), node.constant(Ints{-1}));
  };
  Value* starts = node("Add", {as_list(Gqa::Lasts), node("Sub", {node.constant(Ints{1}), count})});
  return node("Where", {node("Equal", {count, as_list(Gqa::Total)}),
                        node("Max", {starts, node.constant(Ints{0})}), starts});
}

ops::Attention take_grouped_attributes(Translation& node) {
  constexpr int64_t kNoWindow = -1;
  refuse_if_set(node, {"qk_output", "sliding_window_cache", "kv_cache_bit_width"});
  refuse_inputs_from(node, Gqa::Rest, "a quantized cache, norms or ragged queries");
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    if (node.take<std::string>(name, "NONE") != "NONE")
      node.refuse(ErrorCode::Unsupported, "{} is not supported", name);
  }
  for (const char* name : {"q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon"})
    node.take(name);  // They go with those inputs.
  if (node.take_int("causal", 1) != 1) node.refuse(ErrorCode::Unsupported, "it must be causal");
  const int64_t window = node.take_int("local_window_size", kNoWindow);
  if (window != kNoWindow && window < 1)
    node.refuse(ErrorCode::InvalidModel, "local_window_size cannot be {}", window);
  ops::Attention op;
  op.causal = true;
  op.window = std::max<int64_t>(window, 0);
  op.softcap = std::max(node.take("softcap", 0.0F), 0.0F);
  return op;
}

Values group_query_attention(Translation& node) {
  constexpr int64_t kMostHeads = int64_t{1} << 20;
  const ops::Attention op = take_grouped_attributes(node);
  const int64_t heads = node.take_int("num_heads", 0);
  const int64_t shared = node.take_int("kv_num_heads", 0);
  if (shared < 1 || heads < shared || heads > kMostHeads || heads % shared != 0)
    node.refuse(ErrorCode::InvalidModel, "{} heads of queries cannot share {} of keys", heads, shared);
  Values parts = grouped_operands(node, heads, shared);
  Value* count = node.size(parts[0], 1);
  Value* starts = cache_starts(node, count);

  const bool is_interleaved = node.take_int("rotary_interleaved", 0) != 0;
  if (node.take_int("do_rotary", 0) != 0) {
    Value* given = node.optional_input(Gqa::Positions);
    const Rotary rotary =
        rotary_at(node, Gqa::Cosines, given != nullptr ? given : positions_from(node, starts, count),
                  is_interleaved, turned_by(node, node.input(Gqa::Cosines)));
    parts[0] = rotary.applied_to(node, parts[0], heads);
    parts[1] = rotary.applied_to(node, parts[1], shared);
  }
  const auto cached = [&](Value* packed, size_t input) {
    Value* entries = split_heads(node, packed, node.constant(Ints{shared}));
    Value* past = node.optional_input(input);
    if (past == nullptr)
      past = node("Slice", {entries, node.constant(Ints{0}), node.constant(Ints{0}), node.constant(Ints{2})});
    return node.emit(ir::share(ops::UpdateCache()), {past, entries, starts, node.input(Gqa::Total)}, 1)[0];
  };
  GroupedAttention attention{.queries = split_heads(node, parts[0], node.constant(Ints{heads})),
                             .keys = cached(parts[1], Gqa::PastKeys),
                             .values = cached(parts[2], Gqa::PastValues),
                             .bias = node.optional_input(Gqa::Bias),
                             .starts = starts,
                             .sinks = node.optional_input(Gqa::Sinks)};
  if (node.take_int("smooth_softmax", 0) == 1 && attention.sinks == nullptr)
    attention.sinks = node.scalar_like(parts[0], 0);
  return {merge_heads(node, attention.emit(node, op, take_scale(node))), attention.keys, attention.values};
}

}  // namespace

Translators microsoft_attention_translators() {
  return {{"Attention", packed_attention},
          {"GroupQueryAttention", group_query_attention},
          {"MultiHeadAttention", multi_head_attention},
          {"QAttention", quantized_attention},
          {"RotaryEmbedding", rotary_embedding_of_microsoft}};
}

}  // namespace graphopt::importer
