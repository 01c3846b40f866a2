#include "passes/simplify/labelled.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"

namespace graphopt::passes {

using ir::Ints;
using ir::Value;
using ir::Values;

LabelSet set_of(std::string_view labels) {
  LabelSet set;
  for (const char label : labels) set.set(label);
  return set;
}

std::string labels_among(std::string_view labels, const LabelSet& set) {
  std::string among(labels);
  std::erase_if(among, [&](char label) { return !set[label]; });
  return among;
}

Value* LabelledBuilder::axis_size(Value* value, size_t axis) {
  if (const ir::Dim& dim = value->dims()[axis]; dim.is_static()) return build_.list({dim.value()});
  ops::ShapeOf shape;
  shape.start = static_cast<int64_t>(axis);
  shape.end = shape.start + 1;
  return build_.add(shape, {value});
}

Value* LabelledBuilder::joined(Values lists) {
  if (lists.empty()) return build_.list({});
  return build_.add(ops::named("Concat", {{"axis", int64_t{0}}}), std::move(lists));
}

Value* LabelledBuilder::size(const Labelled& operand, std::string_view labels) {
  Value* total = nullptr;
  for (const char label : labels_among(labels, set_of(operand.labels))) {
    Value* own = axis_size(operand.value, operand.axis(label));
    total = total != nullptr ? build_.add(ops::named("Mul"), {total, own}) : own;
  }
  return total != nullptr ? total : build_.list({1});
}

Labelled LabelledBuilder::transposed(const Labelled& operand, const std::string& labels) {
  if (labels == operand.labels) return operand;
  ops::Transpose transpose;
  for (const char label : labels) transpose.perm.push_back(operand.axis(label));
  return {build_.add(transpose, {operand.value}), labels};
}

Value* LabelledBuilder::reshaped(Value* value, Values sizes) {
  return build_.add(ops::Reshape(true), {value, joined(std::move(sizes))});
}

Value* LabelledBuilder::grouped(const Labelled& operand, std::span<const std::string> groups) {
  std::string order;
  bool keeps_axes = true;
  for (const std::string& group : groups) {
    const std::string own = labels_among(group, set_of(operand.labels));
    keeps_axes = keeps_axes && own.size() == 1;
    order += own;
  }
  Value* ordered = transposed(operand, order).value;
  if (keeps_axes) return ordered;
  Values sizes;
  for (const std::string& group : groups) sizes.push_back(size(operand, group));
  return reshaped(ordered, std::move(sizes));
}

Labelled LabelledBuilder::squeezed(const Labelled& operand, const LabelSet& labels) {
  Ints axes;
  std::string rest;
  for (size_t axis = 0; axis < operand.labels.size(); ++axis) {
    if (labels[operand.labels[axis]] && operand.value->dims()[axis] == 1) {
      axes.push_back(static_cast<int64_t>(axis));
    } else {
      rest += operand.labels[axis];
    }
  }
  if (axes.empty()) return operand;
  return {build_.add(ops::Squeeze(), {operand.value, build_.list(axes)}), rest};
}

Labelled LabelledBuilder::expanded(const Labelled& operand, size_t axis, Value* size) {
  Value* target = joined({size, build_.list(Ints(operand.labels.size() - axis - 1, 1))});
  return {build_.add(ops::named("Expand"), {operand.value, target}), operand.labels};
}

Labelled LabelledBuilder::diagonal(Labelled operand) {
  for (size_t axis = operand.labels.size(); axis-- > 0;) {
    if (const size_t first = operand.labels.find(operand.labels[axis]); first < axis)
      operand = diagonal(std::move(operand), first, axis);
  }
  return operand;
}

/// The two axes are merged into one, along which the diagonal has a step of their size plus one.
Labelled LabelledBuilder::diagonal(Labelled operand, size_t first, size_t second) {
  if (operand.value->dims()[first] != operand.value->dims()[second]) {
    operand = expanded(operand, first, axis_size(operand.value, second));
    operand = expanded(operand, second, axis_size(operand.value, first));
  }
  Values sizes;
  for (size_t axis = 0; axis < operand.labels.size(); ++axis) {
    if (axis != second) sizes.push_back(axis_size(operand.value, axis));
  }
  Value* side = sizes[first];
  sizes[first] = build_.add(ops::named("Mul"), {side, side});
  if (second > first + 1) {
    ops::Transpose transpose;
    transpose.perm = ops::first_integers(std::ssize(operand.labels));
    const auto moved = std::span(transpose.perm).subspan(first + 1, second - first);
    std::ranges::rotate(moved, moved.end() - 1);
    operand.value = build_.add(transpose, {operand.value});
  }
  const auto number = [&](double value) { return build_.scalar_like(side, value); };
  Value* count = build_.add(ops::Squeeze(), {side});
  Value* indices =
      build_.add(ops::named("Mul"), {build_.add(ops::named("Range"), {number(0), count, number(1)}),
                                     build_.add(ops::named("Add"), {count, number(1)})});
  return {build_.add(ops::named("Gather", {{"axis", static_cast<int64_t>(first)}}),
                     {reshaped(operand.value, std::move(sizes)), indices}),
          operand.labels.erase(second, 1)};
}

Labelled LabelledBuilder::summed(const Labelled& operand, const LabelSet& kept) {
  Ints axes;
  for (const char label : labels_among(operand.labels, ~kept)) axes.push_back(operand.axis(label));
  if (axes.empty()) return operand;
  return {build_.add(ops::named("ReduceSum", {{"keepdims", int64_t{0}}}), {operand.value, build_.list(axes)}),
          labels_among(operand.labels, kept)};
}

}  // namespace graphopt::passes
