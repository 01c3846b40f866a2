#include "onnx/translate/attention_heads.h"

#include <cmath>

namespace graphopt::importer {

Value* take_head_count(Translation& node, std::string_view attribute) {
  const int64_t count = node.take_int(attribute, 0);
  if (count < 1) node.refuse(ErrorCode::InvalidModel, "{} cannot be {}", attribute, count);
  return node.constant(Ints{count});
}

Value* unpack_heads(Translation& node, Value* packed, Value* heads) {
  return node.reshape(packed, node.list({node.size(packed, 0), node.size(packed, 1), heads,
                                         node("Div", {node.size(packed, 2), heads})}));
}

Value* split_heads(Translation& node, Value* packed, Value* heads) {
  return node.transpose(unpack_heads(node, packed, heads), {0, 2, 1, 3});
}

Value* merge_heads(Translation& node, Value* split) {
  Value* width = node("Mul", {node.size(split, 1), node.size(split, 3)});
  return node.reshape(node.transpose(split, {0, 2, 1, 3}),
                      node.list({node.size(split, 0), node.size(split, 2), width}));
}

Value* in_either_form(Translation& node, Value* x, int64_t packed_heads) {
  Value* one = node.constant(Ints{1});
  Value* is_packed = node("Equal", {node("Size", {node("Shape", {x})}), node.constant(int64_t{3})});
  Value* outer = node("Where", {is_packed, one, node.size(x, 1)});
  Value* inner = node("Where", {is_packed, node.constant(Ints{packed_heads}), one});
  return node.reshape(x, node.list({node.size(x, 0), outer, node.size(x, -2), inner,
                                    node("Div", {node.size(x, -1), inner})}));
}

Value* scaled_queries(Translation& node, Value* queries, std::optional<float> scale) {
  Value* factor = scale
                      ? node.scalar_like(queries, *scale)
                      : node("Reciprocal", {node("Sqrt", {node.cast_like(node.size(queries, -1), queries)})});
  return node("Mul", {queries, factor});
}

Value* GroupedAttention::emit(Translation& node, ops::Attention op, std::optional<float> scale) const {
  const ir::Dim size = queries->type().has_rank() ? queries->dims().back() : ir::Dim::unknown();
  if (!scale && size.is_static()) scale = 1 / std::sqrt(static_cast<float>(size.value()));
  op.scale = scale.value_or(1);

  // The heads become two axes, along the second of which keys and values broadcast.
  Value* shared = node.size(keys, 1);
  const auto grouped = [&](Value* x) {
    Value* outer = node("Min", {node.size(x, 1), shared});
    return node.reshape(x, node.list({node.size(x, 0), outer, node("Div", {node.size(x, 1), outer}),
                                      node.size(x, 2), node.size(x, 3)}));
  };
  const auto as = [&](Value* x, Ints shape) { return node.reshape(x, node.constant(std::move(shape))); };
  const Values operands{grouped(scale ? queries : scaled_queries(node, queries, scale)),
                        node.unsqueeze(node.transpose(keys, {0, 1, 3, 2}), {2}),
                        node.unsqueeze(values, {2}),
                        bias != nullptr ? grouped(bias) : nullptr,
                        nullptr,
                        starts != nullptr ? as(starts, {-1, 1, 1, 1, 1}) : nullptr,
                        sinks != nullptr ? grouped(as(sinks, {1, -1, 1, 1})) : nullptr};
  return node.reshape(node.emit(ir::share(std::move(op)), operands, 1)[0],
                      node.list({node("Shape", {queries}, {{"end", int64_t{3}}}), node.size(values, 3)}));
}

Value* Rotary::applied_to(Translation& node, Value* x, int64_t packed_heads) const {
  const bool is_split = x->type().rank() == 4;
  Value* heads = is_split ? x : in_either_form(node, x, packed_heads);
  Value* size = node.size(heads, -1);
  const bool is_partial = turned > 0 && !(heads->type().has_rank() && heads->dims().back() == turned);
  Value* length = turned > 0 ? node.constant(Ints{turned}) : size;
  const auto number = [&](int64_t value) { return node.constant(Ints{value}); };
  Value* half = node("Div", {length, number(2)});
  const auto slice = [&](Value* value, Value* from, Value* to) {
    return node("Slice", {value, from, to, number(-1)});
  };
  const int64_t pair_axis = is_interleaved ? -1 : -2;
  const auto table = [&](Value* angles) {
    return node.unsqueeze(slice(angles, number(0), half),
                          is_split ? Ints{-4, pair_axis} : Ints{-5, -3, pair_axis});
  };

  Value* rows = node("Shape", {heads}, {{"end", int64_t{-1}}});
  Value* points =
      node.reshape(is_partial ? slice(heads, number(0), length) : heads,
                   is_interleaved ? node.list({rows, half, number(2)}) : node.list({rows, number(2), half}));
  Value* rotated = node("Rotate", {points, table(cosines), table(sines)}, {{"axis", pair_axis}});
  Value* result = node.reshape(rotated, node.list({rows, length}));
  if (is_partial) result = node("Concat", {result, slice(heads, length, size)}, {{"axis", int64_t{-1}}});
  return node.reshape_like(result, x);
}

}  // namespace graphopt::importer
