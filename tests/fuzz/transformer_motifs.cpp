#include <cfloat>
#include <cmath>
#include <numbers>

#include "fuzz/motifs.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::fuzz {
namespace {

Value* plus(Draft& d, Value* x) {
  const Shape shape = d.narrowed(d.shape(x));
  return d("Add", {x, d.chance(2) ? d.weights(shape) : d.tensor_of(shape)});
}

void mish(Draft& d) {
  d.use_reals();
  Value* x = d.tensor();
  Value* softplus = d.chance(2) ? d("Softplus", {x}) : d("Log", {d("Add", {d("Exp", {x}), d.number(1)})});
  d("Mul", {x, d("Tanh", {softplus})});
}

void gelu(Draft& d) {
  d.use_reals();
  Value* x = d.chance(2) ? plus(d, d.tensor()) : d.tensor();
  Value* gate = nullptr;
  if (d.chance(2)) {
    gate = d("Erf", {scaled(d, x, 1 / std::numbers::sqrt2)});
  } else if (d.chance(2)) {
    Value* cube = d.chance(2) ? d("Pow", {x, d.number(3)}) : d("Mul", {d("Mul", {x, x}), x});
    gate = d("Tanh", {scaled(d, d("Add", {x, scaled(d, cube, 0.044715)}), 0.7978845608)});
  } else {
    Value* bracket = d("Add", {d("Mul", {scaled(d, x, 0.044715), x}), d.number(1)});
    gate = d("Tanh", {d("Mul", {scaled(d, x, 0.7978845608), bracket})});
  }
  Value* sum = d("Add", {gate, d.number(1)});
  d.chance(2) ? scaled(d, d("Mul", {x, sum}), 0.5) : d("Mul", {scaled(d, x, 0.5), sum});
}

Value* normalized(Draft& d, Value* x) {
  const int64_t axis = d.chance(5) ? d.between(0, d.rank(x) - 1) : d.rank(x) - 1;
  const Shape line(d.shape(x).begin() + axis, d.shape(x).end());
  const auto parameter = [&] { return d.weights(d.chance(5) ? d.narrowed(d.shape(x)) : line); };
  if (d.chance(3))
    return d.add("LayerNormalization", {x, parameter(), d.chance(2) ? parameter() : nullptr},
                 {{"axis", axis}}, d.chance(10) ? 3 : 1)[0];
  const auto mean = [&](Value* value) {
    Ints axes = ops::axes_from(axis, d.rank(value));
    axes[0] = d.axis(axes[0], value);
    return d("ReduceMean", {value, d.list(axes)}, {{"keepdims", d.chance(20) ? 0 : 1}});
  };
  if (!d.chance(3)) x = d("Sub", {x, mean(x)});
  Value* root =
      d("Sqrt",
        {d("Add", {mean(d.chance(2) ? d("Mul", {x, x}) : d("Pow", {x, d.number(2)})), d.number(0.0078125)})});
  x = d.chance(3) ? d("Mul", {x, d("Reciprocal", {root})}) : d("Div", {x, root});
  if (!d.chance(4)) x = d("Mul", {x, parameter()});
  return d.chance(2) ? d("Add", {x, parameter()}) : x;
}

void norm(Draft& d) {
  d.use_reals();
  Value* x = d.tensor(1);
  for (int64_t sums = d.between(0, 2); sums > 0; --sums) x = plus(d, x);
  normalized(d, x);
}

/// As PyTorch exports it, or without the Reshapes an instance norm.
void group_norm(Draft& d) {
  d.use_reals();
  const int64_t groups = d.between(2, 4);
  const int64_t channels = groups * d.one_of({1, 2, 4});
  Value* x = d.tensor_of({d.between(1, 2), channels, d.between(2, 4), d.between(2, 4)});
  const auto normalize = [&](Value* value, const Shape& column) {
    return d("LayerNormalization", {value, d.weights(column), d.weights(column)},
             {{"axis", d.axis(2, value)}});
  };
  Value* y = d.chance(3) ? normalize(x, {channels, 1, 1})
                         : d("Reshape", {normalize(d("Reshape", {x, d.list({0, groups, -1})}), {groups, 1}),
                                         d("Shape", {x})});
  if (d.chance(2)) y = d("Mul", {y, d.weights({channels, 1, 1})});
  if (d.chance(2)) y = plus(d, y);
  if (d.chance(2)) d("Relu", {y});
}

void map_reduce(Draft& d) {
  d.use_reals();
  Value* x = d.tensor(1);
  Value* axes = d.list({d.axis(d.between(0, d.rank(x) - 1), x)});
  if (d.chance(2))
    x = d("Sub", {x, d.chance(2) ? d("ReduceMax", {x, axes}) : d.weights(d.narrowed(d.shape(x)))});
  Value* terms = d.chance(2)   ? d(d.one_of({"Abs", "Exp"}), {x})
                 : d.chance(2) ? d("Mul", {x, x})
                               : d("Pow", {x, d.number(2)});
  d(d.one_of({"ReduceSum", "ReduceMean"}), {terms, axes}, {{"keepdims", d.between(0, 1)}});
}

void embeddings(Draft& d) {
  d.use_reals();
  const Shape tokens = d.any_shape(2);
  const int64_t width = d.between(2, 20);
  const auto look_up = [&](const Shape& shape) {
    Ints indices(element_count(shape));
    for (int64_t& index : indices) index = d.between(-5, 4);
    return d("Gather",
             {d.weights({5, d.chance(15) ? 1 : width}),
              d.input(make_tensor(d.one_of({ElementType::Int32, ElementType::Int64}), shape, indices))});
  };
  Value* x = look_up(tokens);
  if (d.chance(2)) {
    Value* positions = d("Slice", {d.weights({20, width}), d.list({0}), d.sizes({{x, 1}}), d.list({0})});
    x = d("Add", {x, positions});
  }
  for (int64_t terms = d.between(0, 2); terms > 0; --terms)
    x = d.chance(3) ? plus(d, x) : d("Add", {x, look_up(d.narrowed(tokens))});
  normalized(d, x);
}

void sum_before(Draft& d) {
  d.use_reals();
  Value* x = d.tensor(1);
  x = plus(d, d.chance(2) ? scaled(d, x, 0.25) : x);
  switch (d.between(0, 2)) {
    case 0:
      d("Softmax", {x}, {{"axis", d.axis(-1, x)}});
      break;
    case 1:
      d("Gelu", {x});
      break;
    default:
      plus(d, d.add("Dropout", {x}, {}, d.chance(8) ? 2 : 1)[0]);
  }
}

Value* masked(Draft& d, Value* scores) {
  const Shape shape = d.narrowed(d.shape(scores));
  std::vector<double> flags(element_count(shape));
  for (double& flag : flags) flag = d.chance(4) ? 0 : 1;
  Value* visible = d.input(make_tensor(ElementType::Bool, shape, flags));
  Value* hidden = d.number(d.one_of<double>({-INFINITY, -FLT_MAX, -5}));
  switch (d.between(0, 3)) {
    case 0:
      return d("Where", {visible, scores, hidden});
    case 1:
      return d("Where", {d("Not", {visible}), hidden, scores});
    case 2:
      return d("Add", {scores, d("Where", {visible, d.number(0), hidden})});
    default:
      return plus(d, scores);
  }
}

void attention(Draft& d) {
  d.chance(6) ? d.use_reals() : d.use(ElementType::Float32);
  const int64_t batch = d.chance(40) ? 0 : d.between(1, 2);
  const int64_t heads = d.between(1, 3);
  const int64_t depth = d.between(1, 9);
  Value* asking = d.tensor_of({batch, d.chance(5) ? d.between(9, 40) : d.between(1, 5), 4});
  Value* asked =
      d.chance(3) ? d.tensor_of({batch, d.chance(10) ? d.between(90, 110) : d.between(0, 9), 4}) : asking;
  const bool merges_batch = d.chance(5);
  const auto project = [&](Value* x, const Ints& order) {
    const int64_t own_heads = x != asking && d.chance(8) ? 1 : heads;
    Value* y =
        d("Add", {d("MatMul", {x, d.weights({4, own_heads * depth})}), d.weights({own_heads * depth})});
    y = transposed(d, d("Reshape", {y, d.sizes({{x, 0}, {x, 1}, {nullptr, own_heads}, {nullptr, depth}})}),
                   order);
    if (merges_batch) y = d("Reshape", {y, d.sizes({{nullptr, -1}, {y, 2}, {y, 3}})});
    return d.chance(4) ? scaled(d, y, 0.5) : y;
  };
  Value* scores = d("MatMul", {project(asking, {0, 2, 1, 3}), project(asked, {0, 2, 3, 1})});
  if (d.chance(2)) scores = scaled(d, scores, 0.25);
  for (int64_t masks = d.one_of({0, 1, 1, 2}); masks > 0; --masks) scores = masked(d, scores);
  Value* weights = d("Softmax", {scores}, {{"axis", d.axis(-1, scores)}});
  if (d.chance(2)) weights = d("Where", {d("IsNaN", {weights}), d.number(0), weights});
  Value* mixed = d("MatMul", {weights, project(asked, {0, 2, 1, 3})});
  if (merges_batch)
    mixed = d("Reshape", {mixed, d.sizes({{asking, 0}, {nullptr, heads}, {asking, 1}, {nullptr, depth}})});
  transposed(d, mixed, d.chance(5) ? d.permutation(4) : Ints{0, 2, 1, 3});
}

}  // namespace

std::vector<Motif> transformer_motifs() {
  return {mish, gelu, gelu, norm, norm, group_norm, map_reduce, embeddings, sum_before, attention, attention};
}

}  // namespace graphopt::fuzz
