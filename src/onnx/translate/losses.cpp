#include "onnx/translate/translation.h"

// The losses of classification.

namespace graphopt::importer {
namespace {

/// Of logarithms as [batch, classes, ...]. Input 1 has the right classes, and input 2 may weigh them.
Value* loss(Translation& node, Value* logarithms) {
  const auto reduction = node.take<std::string>("reduction", "mean");
  if (reduction != "none" && reduction != "sum" && reduction != "mean")
    node.refuse(ErrorCode::InvalidModel, "the reduction {} is not none, sum or mean", quote(reduction));
  Value* classes = node.cast(node.input(1), ElementType::Int64);
  Value* is_ignored = nullptr;
  if (const auto index = node.take<std::optional<int64_t>>("ignore_index", std::nullopt))
    is_ignored = node("Equal", {classes, node.constant(*index)});
  const auto unless_ignored = [&](Value* value) {
    return is_ignored != nullptr ? node("Where", {is_ignored, node.scalar_like(value, 0), value}) : value;
  };

  classes = unless_ignored(classes);
  Value* picked = node("GatherElements", {logarithms, node.unsqueeze(classes, {1})}, {{"axis", int64_t{1}}});
  Value* weights = node.optional_input(2) != nullptr
                       ? node("Gather", {node.as_real(node.input(2)), classes})
                       : node("Expand", {node.scalar_like(picked, 1), node("Shape", {classes})});
  Value* result = unless_ignored(node("Mul", {node("Neg", {node.reshape_like(picked, classes)}), weights}));
  const auto sum = [&](Value* value) { return node("ReduceSum", {value}, {{"keepdims", int64_t{0}}}); };
  if (reduction != "none") result = sum(result);
  if (reduction == "mean") result = node("Div", {result, sum(unless_ignored(weights))});
  return node.cast_like(result, node.input(0));
}

Values negative_log_likelihood(Translation& node) { return {loss(node, node.as_real(node.input(0)))}; }

Values softmax_cross_entropy(Translation& node) {
  Value* logarithms = node("LogSoftmax", {node.as_real(node.input(0))}, {{"axis", int64_t{1}}});
  return {loss(node, logarithms),
          node.output_count > 1 ? node.cast_like(logarithms, node.input(0)) : nullptr};
}

}  // namespace

Translators loss_translators() {
  return {{"NegativeLogLikelihoodLoss", negative_log_likelihood},
          {"SoftmaxCrossEntropyLoss", softmax_cross_entropy}};
}

}  // namespace graphopt::importer
