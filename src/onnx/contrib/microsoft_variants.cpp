#include <algorithm>

#include "onnx/translate/translate.h"
#include "ops/common/axes.h"

// The ops of com.microsoft that are other ops in another layout, type or spelling, and those of skl2onnx.

namespace graphopt::importer {
namespace {

Values with_channels_last(Translation& node, std::string_view op) {
  Ints first = ops::first_integers(std::max<int64_t>(node.rank_of(node.input(0)), 2));
  Ints last = first;
  std::rotate(first.begin() + 1, first.end() - 1, first.end());
  std::rotate(last.begin() + 1, last.begin() + 2, last.end());
  node.inputs[0] = node.transpose(node.input(0), first);
  return {node.transpose(node.emit_as(op)[0], last)};
}

Values quantized_conv_in_any_layout(Translation& node) {
  return node.take_int("channels_last", 0) != 0 ? with_channels_last(node, "QLinearConv") : node.emit_self();
}

/// Its five tables come first, then the mask, and then their scales and their zero points.
Values quantized_embedding(Translation& node) {
  constexpr size_t kTables = 5;
  for (size_t i = 2; i < 2 + kTables; ++i) {
    if (node.optional_input(i) != nullptr)
      node.inputs[i] = node("DequantizeLinear", {node.input(i), node.input(i + 1 + kTables),
                                                 node.optional_input(i + 1 + 2 * kTables)});
  }
  node.inputs.resize(3 + kTables);
  return microsoft_translators().at("EmbedLayerNormalization")(node);
}

Values distances(Translation& node) {
  const auto metric = node.take<std::string>("metric", "sqeuclidean");
  if (metric != "sqeuclidean" && metric != "euclidean")
    node.refuse(ErrorCode::Unsupported, "the metric {} is not supported", quote(metric));
  Value* squares = node("SquaredDistances", {node.input(0), node.transpose(node.input(1), {1, 0})});
  return {metric == "euclidean" ? node("Sqrt", {squares}) : squares};
}

Values expand_dims(Translation& node) {
  return {node("Unsqueeze", {node.input(0), node.reshape(node.cast(node.input(1), ElementType::Int64),
                                                         node.constant(Ints{1}))})};
}

Values matmul_of_16_bits(Translation& node) {
  const bool is_unsigned = node.input(0)->type().element() == ElementType::UInt16 &&
                           node.input(1)->type().element() == ElementType::UInt16;
  const ElementType wide = is_unsigned ? ElementType::UInt32 : ElementType::Int32;
  return {node("MatMul", {node.cast(node.input(0), wide), node.cast(node.input(1), wide)})};
}

Values range_with_optional_step(Translation& node) {
  const auto scalar = [&](Value* x) { return node.reshape(x, node.constant(Ints{})); };
  Value* step = node.optional_input(2);
  return {node("Range", {scalar(node.input(0)), scalar(node.input(1)),
                         step != nullptr ? scalar(step) : node.scalar_like(node.input(0), 1)})};
}

}  // namespace

Translators microsoft_variant_translators() {
  const Translator as_it_is = [](Translation& node) { return node.emit_self(); };
  return {{"CDist", distances},
          {"ExpandDims", expand_dims},
          {"GatherND", as_it_is},
          {"MatMulInteger16", matmul_of_16_bits},
          {"NhwcMaxPool", [](Translation& node) { return with_channels_last(node, "MaxPool"); }},
          {"QEmbedLayerNormalization", quantized_embedding},
          {"QLinearConv", quantized_conv_in_any_layout},
          {"Range", range_with_optional_step},
          {"Tokenizer", as_it_is},
          {"TransposeMatMul", microsoft_translators().at("FusedMatMul")},
          {"Trilu", as_it_is}};
}

}  // namespace graphopt::importer
