#pragma once

#include <span>
#include <string>

#include "ir/builder.h"
#include "passes/simplify/contraction_order.h"

// Tensors with named axes, as in an Einsum, and the standard ops that rearrange them.

namespace graphopt::passes {

LabelSet set_of(std::string_view labels);

/// Those of the labels that are in the set, in their order.
std::string labels_among(std::string_view labels, const LabelSet& set);

/// A value with a label for each axis.
struct Labelled {
  ir::Value* value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
  const ir::Dim& dim(char label) const { return value->dims()[labels.find(label)]; }
};

class LabelledBuilder {
 public:
  explicit LabelledBuilder(ir::Builder& build) : build_(build) {}

  /// A list of one number: the product of the sizes of those of the axes that the operand has.
  ir::Value* size(const Labelled& operand, std::string_view labels);

  Labelled transposed(const Labelled& operand, const std::string& labels);
  ir::Value* reshaped(ir::Value* value, ir::Values sizes);

  /// With one axis for each group of labels, and a size of 1 where it has none of them. The groups cover all
  /// its axes.
  ir::Value* grouped(const Labelled& operand, std::span<const std::string> groups);

  /// Without the axes of size 1 that have one of these labels.
  Labelled squeezed(const Labelled& operand, const LabelSet& labels);

  /// Broadcasts an axis against `size`, which is a list of one number.
  Labelled expanded(const Labelled& operand, size_t axis, ir::Value* size);

  /// With one axis for each label.
  Labelled diagonal(Labelled operand);

  /// Summed over the axes whose labels are not kept.
  Labelled summed(const Labelled& operand, const LabelSet& kept);

 private:
  ir::Value* axis_size(ir::Value* value, size_t axis);
  ir::Value* joined(ir::Values lists);
  Labelled diagonal(Labelled operand, size_t first, size_t second);

  ir::Builder& build_;
};

}  // namespace graphopt::passes
