#include "fuzz/motifs.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"
#include "tools/verify/probes.h"

// Graphs in which every step has one right answer, and a last one that shows the least error in it.

namespace graphopt::fuzz {
namespace {

constexpr ElementType kFloat = ElementType::Float32;

Tensor whole_numbers(Draft& d, const Shape& shape, int64_t low, int64_t high) {
  return make_tensor(kFloat, shape, d.list_of(element_count(shape), low, high));
}

Value* mask(Draft& d, const Shape& shape) {
  return d.input(tools::probed(Tensor(kFloat, shape), tools::Probe::Mask, d.random()()));
}

Shape image_shape(Draft& d) {
  Shape shape{1, d.one_of({1, 3, 8, 16}), d.between(8, 14)};
  if (!d.chance(4)) shape.push_back(d.between(8, 14));
  return shape;
}

/// `weights` makes the filters of the shape that it is given.
Value* filtered(Draft& d, Value* x, absl::FunctionRef<Tensor(const Shape&)> weights) {
  const size_t spatial = d.rank(x) - 2;
  const int64_t kernel = d.one_of({3, 3, 5});
  const int64_t group = d.chance(4) ? d.shape(x)[1] : 1;
  Shape shape(spatial + 2, kernel);
  shape[0] = group > 1 ? group : 8;
  shape[1] = d.shape(x)[1] / group;
  return d("Conv", {x, d.constant(weights(shape))},
           {{"group", group}, {"pads", Ints(2 * spatial, d.chance(2) ? kernel / 2 : 0)}});
}

/// Steps that a pass would like to fold, fuse or reorder.
Value* rescaled(Draft& d, Value* x) {
  const double divisor = d.one_of({3.0, 7.0, 10.0, 41.0});
  switch (d.between(0, 5)) {
    case 0:
      return d("Div", {x, d.number(divisor)});
    case 1:
      return d("Mul", {x, d.number(1 / divisor)});
    case 2:
      return d("Sub", {d("Mul", {x, d.number(1 / divisor)}), d.number(1)});
    case 3:
      return d("Relu", {x});
    default:
      return x;
  }
}

void decide(Draft& d, Value* x) {
  if (d.chance(4)) x = d("Flatten", {x});
  switch (d.between(0, 5)) {
    case 0:
      d(d.one_of({"Greater", "Less", "Equal", "GreaterOrEqual"}),
        {x, d.number(d.one_of({0.0, 0.0, 1.0, 3.0}))});
      break;
    case 1:
      d(d.one_of({"Floor", "Ceil", "Sign"}), {x});
      break;
    case 2:
      d("Cast", {x}, {{"to", static_cast<int64_t>(d.one_of({ElementType::Int32, ElementType::Bool}))}});
      break;
    case 3:
      d("Log", {d("Add", {d("Abs", {x}), d.number(d.one_of({1e-8, 1e-38, 1e-42}))})});
      break;
    case 4:
      d("Div", {d.number(1e-6), d("Add", {x, d.number(1e-8)})});
      break;
    default:
      d("Sqrt", {d("Sqrt", {d("Abs", {x})})});
  }
}

void counted_neighbours(Draft& d) {
  const int64_t least = d.one_of({1, 1, -1});
  decide(d, rescaled(d, filtered(d, mask(d, image_shape(d)),
                                 [&](const Shape& shape) { return whole_numbers(d, shape, least, 1); })));
}

void blurred_patch(Draft& d) {
  const Tensor bright = whole_numbers(d, image_shape(d), 1, 255);
  Value* x = d.input(tools::probed(bright, tools::Probe::Zeros, d.random()()));
  Value* blur = filtered(d, x, [&](const Shape& shape) {
    std::vector<double> weights(element_count(shape));
    for (double& weight : weights) weight = 1 / static_cast<double>(d.between(100, 1000));
    return make_tensor(kFloat, shape, weights);
  });
  d.chance(2) ? d("Sqrt", {blur}) : d("Greater", {blur, d.number(0)});
}

void counted_rows(Draft& d) {
  const int64_t depth = d.between(2, 50);
  Value* x = mask(d, {d.between(1, 9), depth});
  decide(d, rescaled(d, d("MatMul", {x, d.constant(whole_numbers(d, {depth, d.between(1, 20)}, -2, 2))})));
}

void averaged(Draft& d) {
  const Shape shape = image_shape(d);
  Value* x = d.chance(2) ? mask(d, shape) : d.input(whole_numbers(d, shape, 1, 1));
  if (d.chance(2)) x = filtered(d, x, [&](const Shape& filters) { return whole_numbers(d, filters, 1, 1); });
  const size_t spatial = shape.size() - 2;
  decide(d, d.chance(2) ? d("ReduceMean", {x, d.list({-1})})
                        : d("AveragePool", {x},
                            {{"kernel_shape", d.list_of(spatial, 2, 7)},
                             {"pads", Ints(2 * spatial, d.between(0, 1))}}));
}

void resized_side(Draft& d) {
  Value* side = d.input(whole_numbers(d, {d.between(1, 64)}, 1, 100));
  Value* inverse = d.chance(2) ? d("Reciprocal", {side}) : d("Div", {d.number(1), side});
  d("Floor", {d("Mul", {d("Mul", {inverse, d.number(d.one_of({1.0, 800.0}))}), side})});
}

}  // namespace

std::vector<Motif> exact_motifs() {
  return {counted_neighbours, counted_neighbours, blurred_patch, counted_rows, averaged, resized_side};
}

}  // namespace graphopt::fuzz
