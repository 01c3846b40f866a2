#include <algorithm>

#include "onnx/translate/translation.h"

// Norms and normalizations. A variance is always that of centred values: the mean of the squares less the
// square of the mean loses its digits.

namespace graphopt::importer {
namespace {

Value* norm(Translation& node, Value* real, Value* axes) {
  const auto p = static_cast<double>(node.take_int("p", 2));
  const auto sum = [&](Value* terms) {
    return node("ReduceSum", {terms, axes}, {{"noop_with_empty_axes", int64_t{1}}});
  };
  if (p == 1) return sum(node("Abs", {real}));
  if (p == 2) return node("Sqrt", {sum(node("Mul", {real, real}))});
  return node("Pow", {sum(node("Pow", {node("Abs", {real}), node.scalar_like(real, p)})),
                      node.scalar_like(real, 1 / p)});
}

Values global_lp_pool(Translation& node) {
  Value* x = node.input(0);
  return {node.cast(norm(node, node.as_real(x), node.axes_from(x, 2)), x->type().element())};
}

/// A row of zeros stays as it is.
Values lp_normalization(Translation& node) {
  Value* real = node.as_real(node.input(0));
  Value* length = norm(node, real, node.constant(Ints{node.take_int("axis", -1)}));
  length =
      node("Where", {node("Equal", {length, node.scalar_like(real, 0)}), node.scalar_like(real, 1), length});
  return {node.cast(node("Div", {real, length}), node.input(0)->type().element())};
}

Values mean_variance_normalization(Translation& node) {
  Value* real = node.as_real(node.input(0));
  Value* axes = node.constant(node.take("axes", Ints{0, 2, 3}));
  Value* centred = node("Sub", {real, node("ReduceMean", {real, axes})});
  Value* deviation = node("Sqrt", {node("ReduceMean", {node("Mul", {centred, centred}), axes})});
  return {node.cast(node("Div", {centred, node("Add", {deviation, node.scalar_like(real, 1e-9)})}),
                    node.input(0)->type().element())};
}

/// [batch, channels, everything else]
Value* with_one_spatial_axis(Translation& node, Value* x) {
  Value* area = node("ReduceProd", {node("Shape", {x}, {{"start", int64_t{2}}})});
  return node.reshape(x, node.list({node.size(x, 0), node.size(x, 1), area}));
}

Values instance_normalization(Translation& node) {
  Value* x = node.input(0);
  if (!x->type().has_rank()) node.inputs[0] = with_one_spatial_axis(node, x);
  Ints per_channel(std::max<int64_t>(x->type().has_rank() ? node.rank_of(x) - 1 : 2, 1), 1);
  per_channel[0] = -1;
  for (const size_t i : {1, 2}) node.inputs[i] = node.reshape(node.input(i), node.constant(per_channel));
  node.attributes.emplace_back("axis", int64_t{2});
  Value* y = node.emit_as("LayerNormalization")[0];
  return {x->type().has_rank() ? y : node.reshape_like(y, x)};
}

/// Normalizes by the batch's own statistics, and blends those into the running ones.
Values training_batch_normalization(Translation& node, float momentum) {
  Value* x = node.as_real(with_one_spatial_axis(node, node.input(0)));
  const auto mean_of = [&](Value* value) {
    return node("ReduceMean", {value, node.constant(Ints{0, 2})}, {{"keepdims", int64_t{0}}});
  };
  Value* mean = mean_of(x);
  Value* centred = node("Sub", {x, node.unsqueeze(mean, {1})});
  Value* variance = mean_of(node("Mul", {centred, centred}));
  const auto blend = [&](Value* running, Value* own) {
    Value* kept = node("Mul", {node.cast(running, own->type().element()), node.scalar_like(own, momentum)});
    return node.cast(node("Add", {kept, node("Mul", {own, node.scalar_like(own, 1 - double{momentum})})}),
                     running->type().element());
  };
  const ElementType type = node.input(0)->type().element();
  return {node("BatchNormalization", {node.input(0), node.input(1), node.input(2), mean, variance},
               std::exchange(node.attributes, {})),
          blend(node.input(3), mean), blend(node.input(4), variance), node.cast(mean, type),
          node.cast(variance, type)};
}

Values batch_normalization(Translation& node) {
  node.take("is_test");
  const float momentum = node.take("momentum", 0.9F);
  const bool is_spatial = node.take_int("spatial", 1) != 0;
  if (node.take_int("training_mode", 0) != 0 || node.output_count > 1) {
    if (!is_spatial) node.refuse(ErrorCode::Unsupported, "spatial = 0 is not supported in training mode");
    return training_batch_normalization(node, momentum);
  }
  Value* x = node.input(0);
  if (!is_spatial) {
    node.inputs[0] = node("Flatten", {x});
    for (size_t i = 1; i < node.inputs.size(); ++i)
      node.inputs[i] = node.reshape(node.input(i), node.constant(Ints{-1}));
  } else if (x->type().rank() == 1) {
    node.inputs[0] = node.unsqueeze(x, {1});
  } else {
    return node.emit_self();
  }
  return {node.reshape_like(node.emit_self()[0], x)};
}

/// Before opset 21 the scale and the bias are for each group, and from then on for each channel.
Values group_normalization(Translation& node) {
  node.take("stash_type");
  const int64_t count = node.take_int("num_groups", 0);
  if (count < 1) node.refuse(ErrorCode::InvalidModel, "num_groups cannot be {}", count);
  Value* x = node.input(0);
  if (x->type().rank() > 1 && x->dims()[1].is_static() && x->dims()[1].value() % count != 0)
    node.refuse(ErrorCode::InvalidModel, "{} channels cannot form {} groups", x->dims()[1], count);
  Value* groups = node.constant(Ints{count});
  Value* pixels = node("Shape", {x}, {{"start", int64_t{2}}});
  Value* members = node("Mul", {node("Div", {node.size(x, 1), groups}), node("ReduceProd", {pixels})});
  Value* grouped = node.reshape(x, node.list({node.size(x, 0), groups, members}));
  const auto normalized = [&](Value* scale, Value* bias) {
    return node.reshape_like(
        node("LayerNormalization", {grouped, scale, bias}, {{"epsilon", node.take("epsilon", 1e-5F)}}), x);
  };
  const auto parameter = [&](size_t input, Value* shape) { return node.reshape(node.input(input), shape); };
  if (node.opset < 21) {
    Value* column = node.constant(Ints{count, 1});
    return {normalized(parameter(1, column), parameter(2, column))};
  }
  Value* column =
      node.list({node.size(x, 1), node("Expand", {node.constant(int64_t{1}), node("Shape", {pixels})})});
  Value* scaled = node("Mul", {normalized(node.scalar_like(x, 1), nullptr), parameter(1, column)});
  return {node("Add", {scaled, parameter(2, column)})};
}

Values rms_normalization(Translation& node) {
  Value* x = node.input(0);
  if (node.take("stash_type", ElementType::Float32) == ElementType::Float64)
    x = node.cast(x, ElementType::Float64);
  return {root_mean_square(node, x, node.input(1), node.take_int("axis", -1), node.take("epsilon", 1e-5F))
              .normalized};
}

}  // namespace

RootMeanSquare root_mean_square(Translation& node, Value* x, Value* scale, int64_t axis, float epsilon) {
  const auto rank = static_cast<int64_t>(x->type().rank());
  if (x->type().has_rank() && (axis < -rank || axis >= rank))
    node.refuse(ErrorCode::InvalidModel, "axis {} is out of range for rank {}", axis, rank);
  Value* real = node.as_real(x);
  Value* axes =
      axis < 0 ? node.count_up(node.constant(axis), node.constant(int64_t{0})) : node.axes_from(x, axis);
  Value* mean = node("ReduceMean", {node("Mul", {real, real}), axes});
  Value* root = node("Sqrt", {node("Add", {mean, node.scalar_like(mean, epsilon)})});
  return {root, node("Mul", {node.cast_like(node("Div", {real, root}), scale), scale})};
}

Translators normalization_translators() {
  return {
      {"BatchNormalization", batch_normalization}, {"GlobalLpPool", global_lp_pool},
      {"GroupNormalization", group_normalization}, {"InstanceNormalization", instance_normalization},
      {"LpNormalization", lp_normalization},       {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization}};
}

}  // namespace graphopt::importer
