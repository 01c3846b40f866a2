#include "onnx/ml/scores.h"

#include <array>
#include <cmath>
#include <numbers>

#include "onnx/ml/tables.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

namespace graphopt::importer {

Value* feature_rows(Translation& node, ElementType type) {
  Value* x = node.cast(node.input(0), type);
  if (!x->type().has_rank() || x->type().rank() == 1) return node("Flatten", {x}, {{"axis", int64_t{-1}}});
  if (x->type().rank() != 2) node.refuse(ErrorCode::InvalidModel, "it takes rows, not {}", x->type());
  return x;
}

PostTransform::PostTransform(Translation& node) : node_(node) {
  static constexpr std::array<std::string_view, 5> kNames{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                                          "PROBIT"};
  std::optional<Attribute> stated = node.take("post_transform");
  if (!stated) return;
  if (const auto* number = std::get_if<int64_t>(&*stated);
      number != nullptr && *number >= 0 && *number < std::ssize(kNames))
    stated = std::string(kNames[*number]);
  node.in_context([&] { ir::Field("post_transform", kind_, kNames).set(*stated); });
}

// With Winitzki's approximation of the inverse error function, as ONNX's own reference has it.
Value* PostTransform::probit(Value* scores) const {
  constexpr double kShape = 0.147;
  const auto number = [&](double value) { return node_.scalar_like(scores, value); };
  Value* x = node_("Sub", {node_("Mul", {scores, number(2)}), number(1)});
  Value* log = node_("Log", {node_("Mul", {node_("Sub", {number(1), x}), node_("Add", {number(1), x})})});
  Value* middle = node_("Add", {node_("Mul", {log, number(0.5)}), number(2 / (std::numbers::pi * kShape))});
  Value* root =
      node_("Sqrt", {node_("Sub", {node_("Mul", {middle, middle}), node_("Div", {log, number(kShape)})})});
  return node_(
      "Mul", {node_("Sign", {x}), node_("Sqrt", {node_("Mul", {node_("Sub", {root, middle}), number(2)})})});
}

Value* PostTransform::operator()(Value* scores, int64_t columns) const {
  constexpr double kAsGoodAsZero = 1e-7;
  if (kind_ == Kind::Probit) return probit(scores);
  if (kind_ == Kind::None || columns == 1) return scores;
  if (kind_ == Kind::Logistic) return node_("Sigmoid", {scores});
  if (kind_ == Kind::SoftmaxZero) {
    Value* is_zero = node_("LessOrEqual", {node_("Abs", {scores}), node_.scalar_like(scores, kAsGoodAsZero)});
    scores = node_("Where", {is_zero, node_.scalar_like(scores, -INFINITY), scores});
  }
  return node_("Softmax", {scores});
}

Value* PostTransform::for_two_classes(Value* score, bool is_probability) const {
  Value* other = is_probability && !is_logistic() ? node_("Sub", {node_.scalar_like(score, 1), score})
                                                  : node_("Neg", {score});
  Value* both = node_("Concat", {other, score}, {{"axis", int64_t{1}}});
  return kind_ == Kind::Probit || is_logistic() ? (*this)(both, 2) : both;
}

ClassLabels::ClassLabels(Translation& node)
    : node_(node),
      labels_(take_list(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"})) {
  if (!labels_) node.refuse(ErrorCode::InvalidModel, "it has no class labels");
}

Value* ClassLabels::at(Value* positions) const {
  return identical(labels_, make_list(ops::first_integers(count())))
             ? positions
             : node_("Gather", {node_.constant(labels_), positions});
}

Value* ClassLabels::of_highest(Value* scores) const {
  return at(node_("ArgMax", {scores}, {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}}));
}

Value* ClassLabels::by_threshold(Value* score, double threshold) const {
  Value* is_above = node_(
      "Greater", {node_("Squeeze", {score, node_.constant(Ints{1})}), node_.scalar_like(score, threshold)});
  Value* positions = node_.cast(is_above, ElementType::Int64);
  return count() == 2 ? at(positions) : node_.cast(positions, labels_.type());
}

}  // namespace graphopt::importer
