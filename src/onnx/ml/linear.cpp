#include <algorithm>
#include <numeric>

#include "onnx/ml/scores.h"
#include "onnx/ml/tables.h"
#include "tensor/elements.h"

// Linear models and support vector machines, as GEMMs.

namespace graphopt::importer {
namespace {

/// An attribute that lists the rows of a matrix.
Value* take_matrix(Translation& node, const std::string& name, int64_t rows) {
  const Tensor list = take_list(node, {name});
  const auto size = static_cast<int64_t>(list.size());
  if (!list || rows < 1 || size % rows != 0)
    node.refuse(ErrorCode::InvalidModel, "its {} {} do not make {} rows", size, name, rows);
  return node.constant(list.reshaped({rows, size / rows}));
}

/// Null if it is absent and may be.
Value* take_row(Translation& node, const std::string& name, int64_t count, bool is_optional = false) {
  const Tensor list = take_list(node, {name});
  if (!list && is_optional) return nullptr;
  if (!list || std::cmp_not_equal(list.size(), count))
    node.refuse(ErrorCode::InvalidModel, "it has {} numbers in {}, but needs {}", list.size(), name, count);
  return node.constant(list);
}

Value* dot_with_rows(Translation& node, Value* x, Value* matrix, Value* bias = nullptr) {
  return node.plus(node("MatMul", {x, node.transpose(matrix, {1, 0})}), bias);
}

Values linear_regressor(Translation& node) {
  const int64_t targets = node.take_int("targets", 1);
  Value* weights = take_matrix(node, "coefficients", targets);
  Value* sums = dot_with_rows(node, feature_rows(node), weights, take_row(node, "intercepts", targets, true));
  return {PostTransform(node)(sums, targets)};
}

Values linear_classifier(Translation& node) {
  node.take("multi_class");  // It tells how the model was trained.
  const ClassLabels labels(node);
  const PostTransform transform(node);
  const Tensor intercepts = take_list(node, {"intercepts"});
  const int64_t columns = intercepts ? static_cast<int64_t>(intercepts.size()) : labels.count();
  if (columns > 1 && columns != labels.count())
    node.refuse(ErrorCode::InvalidModel, "it has {} intercepts for {} classes", columns, labels.count());
  Value* scores = dot_with_rows(node, feature_rows(node), take_matrix(node, "coefficients", columns),
                                intercepts ? node.constant(intercepts) : nullptr);
  if (columns > 1) return {labels.of_highest(scores), transform(scores, columns)};
  return {labels.by_threshold(scores, 0),
          labels.count() == 2 ? transform.for_two_classes(scores, true) : transform(scores, 1)};
}

/// The kernel of each row with each of `count` support vectors.
Value* kernel_values(Translation& node, int64_t count) {
  const auto type = node.take<std::string>("kernel_type", "LINEAR");
  std::vector<double> parameters = take_reals(node, "kernel_params");
  parameters.resize(3);
  Value* x = feature_rows(node);
  const auto number = [&](double value) { return node.scalar_like(x, value); };
  Value* vectors = take_matrix(node, "support_vectors", count);
  if (type == "RBF") {
    Value* distances = node("SquaredDistances", {x, node.transpose(vectors, {1, 0})});
    return node("Exp", {node("Mul", {distances, number(-parameters[0])})});
  }
  Value* dots = dot_with_rows(node, x, vectors);
  if (type == "LINEAR") return dots;
  Value* shifted = node("Add", {node("Mul", {dots, number(parameters[0])}), number(parameters[1])});
  if (type == "POLY") return node("Pow", {shifted, number(parameters[2])});
  if (type != "SIGMOID") node.refuse(ErrorCode::InvalidModel, "kernel_type cannot be {}", quote(type));
  return node("Tanh", {shifted});
}

/// With no support vectors, the coefficients apply to the features.
Value* without_kernel(Translation& node) {
  for (const char* name : {"kernel_type", "kernel_params", "support_vectors"}) node.take(name);
  return feature_rows(node);
}

Value* take_first_rho(Translation& node) {
  const std::vector<double> rho = take_reals(node, "rho");
  if (rho.empty()) node.refuse(ErrorCode::InvalidModel, "it has no rho");
  return node.constant(static_cast<float>(rho[0]));
}

Values svm_regressor(Translation& node) {
  const int64_t vectors = node.take_int("n_supports", 0);
  Value* x = vectors > 0 ? kernel_values(node, vectors) : without_kernel(node);
  Value* weights = take_matrix(node, "coefficients", 1);
  Value* score = dot_with_rows(node, x, weights, take_first_rho(node));
  node.take("post_transform");  // ONNX Runtime applies none.
  if (node.take_int("one_class", 0) == 0) return {score};
  Value* is_inside = node("Greater", {score, node.constant(0.0F)});
  return {node("Where", {is_inside, node.constant(1.0F), node.constant(-1.0F)})};
}

/// One-against-one classifiers, numbered by their pairs (0,1), (0,2), ... A *side* is a class with one rival.
class ClassPairs {
 public:
  ClassPairs(Translation& node, int64_t classes)
      : node_(node), classes_(classes), pair_of_side_(classes * (classes - 1)) {
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        pair_of_side_[side(i, j)] = pair_of_side_[side(j, i)] = count();
        first_sides_.push_back(side(i, j));
        second_sides_.push_back(side(j, i));
      }
    }
  }

  int64_t count() const { return std::ssize(first_sides_); }

  /// `coefficients` has a row for each rival, and a column for each support vector.
  Value* margins(Value* kernels, Value* coefficients, const Ints& vectors_per_class) const {
    if (classes_ == 2) return dot_with_rows(node_, kernels, coefficients);
    const auto by_class = [&](Value* matrix) {
      return node_.emit("Split", {matrix, node_.constant(vectors_per_class)}, along_columns(), classes_);
    };
    Values shares = by_class(kernels);
    const Values weights = by_class(coefficients);
    for (int64_t i = 0; i < classes_; ++i) shares[i] = dot_with_rows(node_, shares[i], weights[i]);
    Value* sides = node_("Concat", shares, along_columns());
    return node_("Add", {columns(sides, first_sides_), columns(sides, second_sides_)});
  }

  /// A positive margin is a vote for the pair's first class.
  Value* votes(Value* margins) const {
    ir::Floats is_second(pair_of_side_.size());
    for (const int64_t each : second_sides_) is_second[each] = 1;
    Value* first_wins = node_.cast_like(node_("Greater", {margins, node_.constant(0.0F)}), margins);
    Value* wins =
        node_("Abs", {node_("Sub", {columns(first_wins, pair_of_side_), node_.constant(is_second)})});
    return node_(
        "ReduceSum",
        {node_.reshape(wins, node_.list({node_.size(wins, 0), node_.constant(Ints{classes_, classes_ - 1})})),
         node_.constant(Ints{2})},
        {{"keepdims", int64_t{0}}});
  }

 private:
  static Attributes along_columns() { return {{"axis", int64_t{1}}}; }
  int64_t side(int64_t own, int64_t rival) const {
    return own * (classes_ - 1) + rival - (rival > own ? 1 : 0);
  }
  Value* columns(Value* rows, const Ints& which) const {
    return node_("Gather", {rows, node_.constant(which)}, along_columns());
  }

  Translation& node_;
  int64_t classes_;
  Ints pair_of_side_;
  Ints first_sides_;
  Ints second_sides_;
};

Values svm_classifier(Translation& node) {
  constexpr float kLeastProbability = 1e-7F;
  const ClassLabels labels(node);
  const PostTransform transform(node);
  const int64_t classes = labels.count();
  const Ints vectors = node.take("vectors_per_class", Ints{});
  if (std::ranges::all_of(vectors, [](int64_t count) { return count == 0; })) {
    node.take("prob_a");
    node.take("prob_b");
    Value* x = without_kernel(node);
    Value* weights = take_matrix(node, "coefficients", classes);
    Value* scores = dot_with_rows(node, x, weights, take_first_rho(node));
    return {labels.of_highest(scores), transform(scores, classes)};
  }
  if (classes < 2 || std::ssize(vectors) != classes || std::ranges::min(vectors) < 0 ||
      std::ranges::max(vectors) > INT32_MAX)
    node.refuse(ErrorCode::InvalidModel, "vectors_per_class does not fit its {} classes", classes);
  Value* rho = take_row(node, "rho", classes * (classes - 1) / 2);
  const ClassPairs pairs(node, classes);
  Value* kernels = kernel_values(node, std::reduce(vectors.begin(), vectors.end()));
  Value* margins =
      node("Add", {pairs.margins(kernels, take_matrix(node, "coefficients", classes - 1), vectors), rho});
  Value* label = labels.of_highest(pairs.votes(margins));

  Value* slopes = take_row(node, "prob_a", pairs.count(), true);
  Value* offsets = take_row(node, "prob_b", pairs.count(), slopes == nullptr);
  if (slopes == nullptr)
    return {label, classes > 2 ? transform(margins, pairs.count())
                               : transform.for_two_classes(margins, !transform.is_none())};
  Value* wins = node("Sigmoid", {node("Neg", {node("Add", {node("Mul", {margins, slopes}), offsets})})});
  wins = node("Clip", {wins, node.constant(kLeastProbability), node.constant(1 - kLeastProbability)});
  return {label, transform(node("PairwiseCoupling", {wins}, {{"classes", classes}}), classes)};
}

}  // namespace

Translators ml_linear_translators() {
  return {{"LinearClassifier", linear_classifier},
          {"LinearRegressor", linear_regressor},
          {"SVMClassifier", svm_classifier},
          {"SVMRegressor", svm_regressor}};
}

}  // namespace graphopt::importer
