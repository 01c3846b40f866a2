#pragma once

#include "onnx/translate/translation.h"

// What the classifiers and regressors of ai.onnx.ml share. Where the specification is silent, as it is on two
// classes with one score, they do as ONNX Runtime does, for which the converters write.

namespace graphopt::importer {

/// The first input as rows of that type. A list is one row.
Value* feature_rows(Translation& node, ElementType type = ElementType::Float32);

class PostTransform {
 public:
  /// Takes `post_transform`, which is a name or a number.
  explicit PostTransform(Translation& node);

  bool is_none() const { return kind_ == Kind::None; }
  bool is_logistic() const { return kind_ == Kind::Logistic; }

  /// On [rows, columns]. One column has only PROBIT applied.
  Value* operator()(Value* scores, int64_t columns) const;

  /// Two columns from the second class's one, which is a probability or else a margin. LOGISTIC always
  /// takes it for a margin.
  Value* for_two_classes(Value* score, bool is_probability) const;

 private:
  enum class Kind : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

  Value* probit(Value* scores) const;

  Translation& node_;
  Kind kind_ = Kind::None;
};

class ClassLabels {
 public:
  explicit ClassLabels(Translation& node);

  int64_t count() const { return static_cast<int64_t>(labels_.size()); }

  /// Of the first of the highest scores in each row.
  Value* of_highest(Value* scores) const;

  /// The second label where a single column is above the threshold, and else the first.
  Value* by_threshold(Value* score, double threshold) const;

 private:
  Value* at(Value* positions) const;

  Translation& node_;
  Tensor labels_;
};

}  // namespace graphopt::importer
