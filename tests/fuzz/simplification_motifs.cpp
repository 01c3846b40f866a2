#include <cmath>

#include "fuzz/motifs.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::fuzz {
namespace {

Value* cast(Draft& d, Value* x, ElementType to) { return d("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }

Value* slice(Draft& d, Value* x, int64_t axis, int64_t first, int64_t end, int64_t step = 1) {
  return d("Slice", {x, d.list({first}), d.list({end}), d.list({axis}),
                     step != 1 || d.chance(2) ? d.list({step}) : nullptr});
}

Value* binary(Draft& d, Value* x) {
  const Shape shape = d.narrowed(d.shape(x));
  return d(d.one_of({"Add", "Mul", "Sub", "Div", "Min", "Max"}),
           {x, d.chance(2) ? d.weights(shape) : d.tensor_of(shape)});
}

Value* reshaped(Draft& d, Value* x) {
  const int64_t rank = d.rank(x);
  switch (d.between(0, 4)) {
    case 0:
      return d("Flatten", {x}, {{"axis", d.between(0, rank)}});
    case 1:
      return d("Unsqueeze", {x, d.list({d.between(-rank - 1, rank)})});
    case 2:
      return d("Reshape", {x, d.list(rank > 0 && d.chance(2) ? Ints{0, -1} : Ints{-1})});
    default:
      std::vector<Draft::Size> sizes;
      for (const int64_t axis : d.chance(2) ? d.permutation(rank) : ops::first_integers(rank))
        sizes.push_back({x, axis});
      if (rank > 0 && d.chance(2)) sizes[d.between(0, rank - 1)] = {nullptr, -1};
      return d("Reshape", {x, d.sizes(sizes)}, {{"allowzero", d.between(0, 1)}});
  }
}

Value* along_an_axis(Draft& d, Value* x) {
  const int64_t axis = d.axis(d.between(0, 3), x);
  switch (d.between(0, 4)) {
    case 0:
      return d(d.one_of({"Softmax", "LogSoftmax"}), {x}, {{"axis", axis}});
    case 1:
      return d(d.one_of({"ReduceSum", "ReduceMax", "ReduceMean"}), {x, d.list({axis})},
               {{"keepdims", d.chance(5) ? 0 : 1}});
    case 2:
      return slice(d, x, axis, d.between(-2, 1), d.one_of<int64_t>({-1, 2, 3, 9999}), d.one_of({1, 1, 2}));
    case 3:
      return d("Concat", {x, d.chance(2) ? x : d.tensor_of(d.shape(x))}, {{"axis", axis}});
    default:
      Ints pads(2 * d.rank(x));
      for (int64_t& pad : pads) pad = d.chance(3) ? 1 : 0;
      return d("Pad", {x, d.list(pads)}, {{"mode", d.one_of({"constant", "edge"})}});
  }
}

void anything(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor();
  for (int64_t steps = d.between(1, 4); steps > 0; --steps)
    x = d.one_of({binary, binary, activation, reshaped, along_an_axis})(d, x);
}

void idle_nodes(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor();
  switch (d.between(0, 6)) {
    case 0:
      x = d.add(d.one_of({"Identity", "Dropout"}), {x}, {}, 1)[0];
      break;
    case 1:
      x = d(d.one_of({"Add", "Sub"}), {x, d.number(0)});
      break;
    case 2:
      x = d(d.one_of({"Mul", "Div", "Pow"}), {x, d.number(1)});
      break;
    case 3:
      x = d.chance(4) ? slice(d, x, d.axis(0, x), -1, -9999, -1)
                      : slice(d, x, d.axis(0, x), d.chance(8) ? 1 : 0, INT64_MAX);
      break;
    case 4:
      x = d.chance(2) ? d("Concat", {x}, {{"axis", 0}}) : d("Split", {x}, {{"num_outputs", 1}});
      break;
    case 5:
      x = d("Pad", {x, d.list(Ints(2 * d.rank(x)))});
      break;
    default:
      const Shape shape = d.narrowed(d.shape(x));
      const std::vector<double> flags(element_count(shape), static_cast<double>(d.between(0, 1)));
      x = d("Where", {d.constant(make_tensor(ElementType::Bool, shape, flags)), x,
                      d.tensor_of(d.narrowed(d.shape(x)))});
  }
  if (d.chance(2)) binary(d, x);
}

void constants_and_twins(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor();
  Value* folded = d("Unsqueeze", {d("Neg", {d.weights(d.narrowed(d.shape(x)))}), d.list({0})});
  Value* other = d.chance(2) ? folded : d("Unsqueeze", {d.weights(d.narrowed(d.shape(x))), d.list({0})});
  const char* op = d.one_of({"Add", "Sub"});
  d("Mul", {d(op, {x, other}), d.chance(3) ? d(op, {other, x}) : d(op, {x, other})});
}

void casts(Draft& d) {
  d.use(d.any_type());
  Value* source = d.tensor();
  Value* x = cast(d, source, d.chance(4) ? d.type() : d.chance(2) ? ElementType::Float64 : d.any_type());
  for (int64_t moves = d.one_of({0, 1, 2}); moves > 0; --moves) {
    if (d.chance(4)) {
      Value* other = cast(d, d.chance(4) ? cast(d, source, d.any_type()) : source, x->type().element());
      x = d("Concat", {x, other}, {{"axis", 0}});
    } else {
      x = d.chance(2) ? reshaped(d, x) : transposed(d, x, d.permutation(d.rank(x)));
    }
  }
  cast(d, x, d.chance(2) ? d.type() : d.any_type());
}

void reshapes(Draft& d) {
  d.use_numbers();
  Value* x = d.chance(2) ? binary(d, d.tensor()) : d.tensor();
  for (int64_t steps = d.between(1, 3); steps > 0; --steps) x = reshaped(d, x);
}

void squeezes(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor(1, 3);
  const int64_t axis = d.between(0, d.rank(x));
  x = d("Unsqueeze", {x, d.list({axis})});
  for (int64_t steps = d.between(1, 2); steps > 0; --steps)
    x = d(d.one_of({"Squeeze", "Unsqueeze"}), {x, d.list({d.axis(axis, x)})});
}

void expansion(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor(1);
  std::vector<Draft::Size> sizes(d.rank(x));
  for (int64_t axis = 0; axis < d.rank(x); ++axis)
    sizes[axis] = d.chance(6) ? Draft::Size{nullptr, -1} : Draft::Size{x, axis};
  if (d.chance(6)) sizes.insert(sizes.begin(), {nullptr, 2});
  Value* target = d.sizes(sizes);
  Value* is_open = d("Equal", {target, d.list(Ints(sizes.size(), -1))});
  target = d("Where", {is_open, d.list(Ints(sizes.size(), 1)), target});
  Value* wide = d("Expand", {d.tensor_of(d.narrowed(d.shape(x))), target});
  d(d.one_of({"Add", "Mul", "Sub", "PRelu"}), {wide, d.chance(4) ? d.number(2) : x});
}

void scatter_of_rows(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor(2);
  Shape updates = d.shape(x);
  Shape column(updates.size(), 1);
  const Ints rows = d.list_of(d.between(1, 4), 0, std::max<int64_t>(updates[0] - 1, 0));
  column[0] = std::ssize(rows);
  updates[0] = rows.size() == 1 ? 2 : column[0];
  if (d.chance(6)) updates.back() = 1;
  Value* indices = d("Expand", {d.input(make_list(rows).reshaped(column)), d.list(updates)});
  d("ScatterElements", {x, indices, d.tensor_of(updates)},
    {{"reduction", std::string(d.one_of({"none", "add", "max"}))}});
}

void transposes(Draft& d) {
  d.use_numbers();
  Value* source = d.tensor(2);
  const Ints order = d.permutation(d.rank(source));
  Value* x = transposed(d, source, order);
  for (int64_t steps = d.between(0, 3); steps > 0; --steps) {
    x = d.chance(5) ? d("Add", {x, transposed(d, d.tensor_of(d.shape(source)), order)})
                    : d.one_of({binary, activation, along_an_axis})(d, x);
  }
  Ints back(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  transposed(d, x, d.chance(4) ? d.permutation(d.rank(x)) : back);
}

void regrouped_transpose(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor(4, 4);
  const auto reshape = [&](Value* value, const std::vector<Draft::Size>& sizes) {
    return d("Reshape", {value, d.sizes(sizes)}, {{"allowzero", d.chance(4) ? 1 : 0}});
  };
  const bool merges_front = d.chance(2);
  Value* merged = merges_front ? reshape(x, {{nullptr, -1}, {x, 2}, {x, 3}})
                               : reshape(x, {{x, 0}, {x, 1}, {nullptr, -1}});
  const std::vector<Ints> groups =
      merges_front ? std::vector<Ints>{{0, 1}, {2}, {3}} : std::vector<Ints>{{0}, {1}, {2, 3}};
  const Ints order = d.permutation(3);
  std::vector<Draft::Size> sizes;
  for (const int64_t group : d.chance(5) ? d.permutation(3) : order) {
    for (const int64_t axis : groups[group]) sizes.push_back({x, axis});
  }
  if (d.chance(3)) sizes[d.between(0, 3)] = {nullptr, -1};
  reshape(transposed(d, merged, order), sizes);
}

void parts(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor(1);
  const int64_t axis = d.between(0, d.rank(x) - 1);
  const int64_t own = d.shape(x)[axis];
  if (d.chance(2)) {
    Shape shape = d.shape(x);
    shape[axis] = d.between(1, 3);
    x = d("Concat", {x, d.tensor_of(shape)}, {{"axis", d.axis(axis, x)}});
  }
  const int64_t size = d.shape(x)[axis];
  const int64_t cut = own < size && !d.chance(4) ? own : d.between(0, size);
  if (d.chance(4)) {
    d.add("Split", {x, d.list({cut, size - cut})}, {{"axis", d.axis(axis, x)}}, 2);
    return;
  }
  for (const auto& [first, end] :
       {std::pair<int64_t, int64_t>{0, cut}, {d.chance(10) ? cut + 1 : cut, size}}) {
    if (d.chance(2)) {
      slice(d, x, d.axis(axis, x), first, end);
      continue;
    }
    Ints indices;
    for (int64_t i = first; i < end; i += d.chance(8) ? 2 : 1) indices.push_back(d.chance(4) ? i - size : i);
    const Tensor list = make_list(indices);
    d("Gather", {x, d.constant(indices.size() == 1 && d.chance(2) ? list.reshaped({}) : list)},
      {{"axis", d.axis(axis, x)}});
  }
}

void clipping(Draft& d) {
  d.use_numbers();
  const auto clip = [&](Value* x) {
    return d("Clip", {x, d.chance(4) ? nullptr : d.weights({}), d.chance(4) ? nullptr : d.weights({})});
  };
  d.chance(2) ? clip(d("Relu", {d.tensor()})) : d("Relu", {clip(d.tensor())});
}

void reciprocal(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor();
  Value* divisor = d("Add", {d("Abs", {d.tensor_of(d.narrowed(d.shape(x)))}), d.number(1)});
  d("Mul", {x, d.chance(2) ? d("Div", {d.number(1), divisor}) : d("Reciprocal", {divisor})});
}

void negated_choice(Draft& d) {
  d.use_numbers();
  Value* x = d.tensor();
  Value* y = d.tensor_of(d.narrowed(d.shape(x)));
  d("Where",
    {d("Not", {d(d.one_of({"Less", "Greater", "Equal"}), {x, d.weights(d.narrowed(d.shape(x)))})}), x, y});
}

void infinities(Draft& d) {
  d.use_reals();
  const Shape shape = d.any_shape(d.between(0, 3));
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = d.chance(12) ? d.one_of({INFINITY, -INFINITY}) : 1;
  Value* flags =
      d("IsInf", {d.input(make_tensor(d.type(), shape, values))}, {{"detect_negative", d.chance(8) ? 0 : 1}});
  d.use(d.chance(4) ? d.any_type() : ElementType::Int32);
  Value* count = d("ReduceSum", {cast(d, flags, d.type()), d.chance(5) ? d.list({0}) : nullptr},
                   {{"keepdims", d.between(0, 1)}});
  d("Greater", {count, d.number(0)});
}

}  // namespace

Value* transposed(Draft& d, Value* x, const Ints& order) { return d("Transpose", {x}, {{"perm", order}}); }

std::vector<Motif> simplification_motifs() {
  return {anything,   anything,        idle_nodes, idle_nodes, constants_and_twins, casts, reshapes, squeezes,
          expansion,  scatter_of_rows, transposes, transposes, regrouped_transpose, parts, parts,    clipping,
          reciprocal, negated_choice,  infinities};
}

}  // namespace graphopt::fuzz
