#include <cmath>

#include "onnx/translate/attention_heads.h"
#include "tensor/elements.h"

// Attention and FlexAttention, as our op, or else as the pattern that AttentionFusion matches.

namespace graphopt::importer {
namespace {

/// Queries, keys and values, each as [batch, heads, positions, size].
struct Heads {
  Value* queries;
  Value* keys;
  Value* values;
};

/// Which keys each query sees, and what is added to their scores. Both broadcast to the scores; either may be
/// null.
struct Mask {
  Value* visible = nullptr;
  Value* bias = nullptr;

  void restrict(Translation& node, Value* condition) {
    visible = visible != nullptr ? node("And", {visible, condition}) : condition;
  }

  /// It selects, as a sum would let a hidden NaN or infinity through.
  Value* applied_to(Translation& node, Value* scores) const {
    if (bias != nullptr) scores = node("Add", {scores, bias});
    return visible != nullptr ? node("Where", {visible, scores, node.scalar_like(scores, -INFINITY)})
                              : scores;
  }
};

/// Which queries see no key. Their softmax is NaN, and their result is zero.
Value* blind_queries(Translation& node, Value* scores) {
  Value* peak = node("ReduceMax", {scores, node.constant(Ints{-1})});
  return node("Equal", {peak, node.scalar_like(peak, -INFINITY)});
}

Value* zero_where(Translation& node, Value* condition, Value* value) {
  return condition != nullptr ? node("Where", {condition, node.scalar_like(value, 0), value}) : value;
}

/// float32, unless an operand or softmax_precision asks for more.
ElementType working_type(Translation& node) {
  const ElementType stated = node.take("softmax_precision", ElementType::Float32);
  bool is_double = false;
  for (const ElementType type : {stated, node.input(0)->type().element(), node.input(2)->type().element()}) {
    if (!is_floating(type)) node.refuse(ErrorCode::InvalidModel, "it cannot compute in {}", type);
    is_double |= type == ElementType::Float64;
  }
  return is_double ? ElementType::Float64 : ElementType::Float32;
}

/// Repeats each head of keys or values for the neighbouring heads of queries that share it.
Value* repeated_heads(Translation& node, Value* x, Value* queries) {
  if (x->type().rank() == 4 && queries->type().rank() == 4 && x->dims()[1] == queries->dims()[1]) return x;
  Value* heads = node.size(queries, 1);
  Value* repeats = node.list({node("Div", {heads, node.size(x, 1)}), node.constant(Ints{1, 1})});
  return node.reshape(node("Expand", {node.unsqueeze(x, {2}), repeats}),
                      node.list({node.size(x, 0), heads, node.size(x, 2), node.size(x, 3)}));
}

Value* scores_of(Translation& node, const Heads& heads, ElementType type) {
  Value* queries = scaled_queries(node, node.cast(heads.queries, type),
                                  node.take<std::optional<float>>("scale", std::nullopt));
  Value* keys = repeated_heads(node, node.cast(heads.keys, type), heads.queries);
  return node("MatMul", {queries, node.transpose(keys, {0, 1, 3, 2})});
}

Value* weighted_values(Translation& node, const Heads& heads, Value* weights) {
  return node("MatMul",
              {weights, repeated_heads(node, node.cast_like(heads.values, weights), heads.queries)});
}

/// How Attention's operands hold their heads.
class Packing {
 public:
  explicit Packing(Translation& node) : node_(node), queries_(node.input(0)) {
    query_heads_ = node.take_int("q_num_heads", 0);
    shared_heads_ = node.take_int("kv_num_heads", 0);
    const bool has_counts = query_heads_ > 0 && shared_heads_ > 0;
    if (!queries_->type().has_rank()) {
      form_ = has_counts ? Form::Either : Form::Split;
    } else if (queries_->type().rank() != 4) {
      if (queries_->type().rank() != 3 || !has_counts)
        node.refuse(ErrorCode::InvalidModel,
                    "it needs operands of rank 4, or of rank 3 with q_num_heads and kv_num_heads");
      form_ = Form::Packed;
    }
  }

  Heads operands() const {
    return {split(queries_, query_heads_), split(node_.input(1), shared_heads_),
            split(node_.input(2), shared_heads_)};
  }

  /// In the form of the queries.
  Value* result(Value* y) const {
    if (form_ != Form::Either) return form_ == Form::Packed ? merge_heads(node_, y) : y;
    Value* model = in_either_form(node_, queries_, query_heads_);
    Value* inner = node_.size(model, 3);
    Value* size = node_.size(y, 3);
    y = node_.reshape(y, node_.list({node_.size(y, 0), node_.size(model, 1), inner, node_.size(y, 2), size}));
    return node_.reshape(
        node_.transpose(y, {0, 1, 3, 2, 4}),
        node_.list({node_("Shape", {queries_}, {{"end", int64_t{-1}}}), node_("Mul", {inner, size})}));
  }

 private:
  enum class Form : uint8_t { Split, Packed, Either };

  Value* split(Value* x, int64_t heads) const {
    if (form_ != Form::Either)
      return form_ == Form::Packed ? split_heads(node_, x, node_.constant(Ints{heads})) : x;
    x = node_.transpose(in_either_form(node_, x, heads), {0, 1, 3, 2, 4});
    return node_.reshape(x, node_.list({node_.size(x, 0), node_("Mul", {node_.size(x, 1), node_.size(x, 2)}),
                                        node_.size(x, 3), node_.size(x, 4)}));
  }

  Translation& node_;
  Value* queries_;
  int64_t query_heads_;
  int64_t shared_heads_;
  Form form_ = Form::Split;
};

/// Input 3. From opset 24 on it may be shorter than the keys, and hides the rest.
Mask stated_mask(Translation& node, Value* keys, ElementType type) {
  Value* mask = node.optional_input(3);
  if (mask == nullptr) return {};
  const bool is_bool = mask->type().element() == ElementType::Bool;
  if (!is_bool) mask = node.cast(mask, type);
  const ir::Dims& dims = mask->dims();
  const bool is_whole = mask->type().has_rank() &&
                        (dims.empty() || (keys->type().rank() == 4 && dims.back() == keys->dims()[2]));
  if (node.opset >= 24 && !is_whole) {
    Value* zero = node.constant(Ints{0});
    Value* lacking = node("Max", {node("Sub", {node.size(keys, 2), node.size(mask, -1)}), zero});
    mask = node("Pad", {mask, node.list({zero, lacking}), node.scalar_like(mask, is_bool ? 0 : -INFINITY),
                        node.constant(Ints{-1})});
  }
  return is_bool ? Mask{.visible = mask} : Mask{.bias = mask};
}

/// Whether it has no mask but a causal one, and shows no scores.
bool needs_no_mask(const Translation& node, const Heads& heads, ElementType type) {
  return type == ElementType::Float32 && node.optional_input(3) == nullptr &&
         node.optional_input(6) == nullptr && node.output_count <= 3 && heads.queries->type().rank() == 4 &&
         heads.keys->type().rank() == 4 && heads.values->type().rank() == 4;
}

/// Inputs: queries, keys, values, a mask, past keys, past values, and how many keys are no padding. Gives the
/// result, all keys, all values, and the scores at one of four steps.
Values attention(Translation& node) {
  const ElementType type = working_type(node);
  const Packing packing(node);
  Heads heads = packing.operands();
  Value* past = node.optional_input(4);
  if (past != nullptr || node.optional_input(5) != nullptr) {
    heads.keys = node("Concat", {node.input(4), heads.keys}, {{"axis", int64_t{2}}});
    heads.values = node("Concat", {node.input(5), heads.values}, {{"axis", int64_t{2}}});
  }
  Values results{nullptr, heads.keys, heads.values};

  const bool is_causal = node.take_int("is_causal", 0) != 0;
  if (is_causal && needs_no_mask(node, heads, type)) {
    ops::Attention op;
    op.causal = true;
    op.softcap = node.take("softcap", 0.0F);
    node.take("qk_matmul_output_mode");
    const GroupedAttention grouped{.queries = node.cast(heads.queries, type),
                                   .keys = node.cast(heads.keys, type),
                                   .values = node.cast(heads.values, type),
                                   .starts = past != nullptr ? node.size(past, 2) : nullptr};
    Value* y = grouped.emit(node, op, node.take<std::optional<float>>("scale", std::nullopt));
    results[0] = node.cast_like(packing.result(y), node.input(0));
    return results;
  }

  Mask mask = stated_mask(node, heads.keys, type);
  const auto positions = [&](Value* x) {
    return node.count_up(node.constant(int64_t{0}), node("Squeeze", {node.size(x, 2)}));
  };
  Value* lengths = node.optional_input(6);
  if (lengths != nullptr) {
    lengths = node.unsqueeze(lengths, {1, 2, 3});
    Value* is_key = node("Less", {positions(heads.keys), lengths});
    mask.restrict(node, is_key);
    // A cache's unused slots may hold anything, and a weight of zero does not cancel a NaN.
    heads.values = node(
        "Where", {node.transpose(is_key, {0, 1, 3, 2}), heads.values, node.scalar_like(heads.values, 0)});
  }
  const bool may_blind = mask.visible != nullptr || mask.bias != nullptr;
  if (is_causal) {
    // The queries follow the past keys, or are the last of a cache's.
    Value* own = node.unsqueeze(positions(heads.queries), {1});
    if (past != nullptr || lengths != nullptr)
      own = node("Add", {own, past != nullptr ? node.size(past, 2)
                                              : node("Sub", {lengths, node.size(heads.queries, 2)})});
    mask.restrict(node, node("LessOrEqual", {positions(heads.keys), own}));
  }

  Value* scores = scores_of(node, heads, type);
  Value* capped = scores;
  if (const float cap = node.take("softcap", 0.0F); cap != 0)
    capped = node("Mul", {node("Tanh", {node("Div", {scores, node.scalar_like(scores, cap)})}),
                          node.scalar_like(scores, cap)});
  Value* masked = mask.applied_to(node, capped);
  Value* weights = node("Softmax", {masked});
  // Judged by the mask alone, so that a NaN in the scores stays one.
  Value* is_blind =
      may_blind ? blind_queries(node, mask.applied_to(node, node.constant(ir::Floats{0}, type))) : nullptr;
  results[0] = node.cast_like(
      packing.result(zero_where(node, is_blind, weighted_values(node, heads, weights))), node.input(0));

  const int64_t step = node.take_int("qk_matmul_output_mode", 0);
  if (step < 0 || step > 3) node.refuse(ErrorCode::InvalidModel, "qk_matmul_output_mode cannot be {}", step);
  if (node.output_count > 3) {
    Value* shown = step == 3 ? zero_where(node, is_blind, weights) : Values{scores, capped, masked}[step];
    results.push_back(node.cast_like(shown, node.input(0)));
  }
  return results;
}

/// Its graphs may change the scores before the softmax, and the weights after it.
Values flex_attention(Translation& node) {
  const Heads heads{node.input(0), node.input(1), node.input(2)};
  const auto modified = [&](std::string_view graph, Value* x) {
    const ir::Graph* body = node.body(graph);
    if (body == nullptr) return x;
    if (body->inputs().size() != 1 + node.captures.size() || body->outputs().size() != 1)
      node.refuse(ErrorCode::InvalidModel, "{} must have one input and one output", graph);
    return node.cast_like(node.inline_body(*body, {node.cast_like(x, body->inputs()[0])})[0], x);
  };
  Value* scores = modified("score_mod", scores_of(node, heads, working_type(node)));
  Value* is_blind = node.body("score_mod") != nullptr ? blind_queries(node, scores) : nullptr;
  Value* weights = modified("prob_mod", zero_where(node, is_blind, node("Softmax", {scores})));
  return {node.cast_like(weighted_values(node, heads, weights), heads.queries)};
}

}  // namespace

Translators attention_translators() { return {{"Attention", attention}}; }

Translators preview_translators() { return {{"FlexAttention", flex_attention}}; }

}  // namespace graphopt::importer
