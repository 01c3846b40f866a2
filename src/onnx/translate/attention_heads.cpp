#include "onnx/translate/attention_heads.h"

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

}  // namespace graphopt::importer
