#include "ops/shape/shapes.h"

#include <algorithm>

#include "ir/assumptions.h"
#include "ops/common/axes.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

struct Size : Definition<Size> {
  static constexpr std::string_view kName = "Size";
  static Signature describe() { return ShapeOf::describe(); }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int64;
  }

  void infer(Inference& inference) const override {
    inference.set_dims({});
    inference.set_contents({product(inference.dims(0))});
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    write_elements<uint64_t>(outputs[0], {inputs[0].size()});
  }
};

template <class List>
List between(const List& list, int64_t start, int64_t end) {
  const int64_t length = std::ssize(list);
  const auto place = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + length : i, 0, length); };
  return {list.begin() + place(start), list.begin() + std::max(place(start), place(end))};
}

/// What a symbolic element of Reshape's target comes to. At run time it might turn out as -1 or 0, which do
/// not mean themselves.
Dim symbolic_target(const Dim& target, size_t axis, const Dims& input, bool allow_zero) {
  if (axis < input.size() && target == input[axis]) return target;
  // A 0 does no harm if it has nothing to copy, or can only copy a 0.
  const bool may_be_zero = allow_zero || axis >= input.size() || input[axis].exact_divide(target).has_value();
  return ir::assume_at_least(target, may_be_zero ? 0 : 1) ? target : Dim::unknown();
}

/// What Reshape's -1 comes to. Equal sizes cancel first, as a polynomial divides only by one term.
Dim remaining_size(Dims input, const Dims& stated) {
  Dim divisor = 1;
  for (const Dim& dim : stated) {
    auto* same = dim.is_static() ? input.end() : std::ranges::find(input, dim);
    if (same != input.end()) {
      *same = 1;
    } else {
      divisor = divisor * dim;
    }
  }
  const Dim count = product(input);
  if (const auto quotient = count.exact_divide(divisor)) return *quotient;
  // The op fails where there is a remainder.
  const bool divides_free = !count.is_static() && divisor.is_static() && divisor.at_least(1);
  return divides_free ? count.floor_divide(divisor.value()) : Dim::unknown();
}

}  // namespace

void Reshape::infer(Inference& inference) const {
  const auto length = inference.list_length(1);
  const auto target = inference.contents(1);
  if (!target) {
    if (length) inference.set_unknown_dims(*length);
    return;
  }

  const Dims& input = inference.dims(0);
  Dims dims = *target;
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!dims[axis].is_static()) {
      dims[axis] = symbolic_target(dims[axis], axis, input, allow_zero);
    } else if (dims[axis] == 0 && !allow_zero) {
      if (axis >= input.size()) inference.reject("the 0 in {} has no dimension to copy", *target);
      dims[axis] = input[axis];
    } else if (dims[axis].value() < 0) {
      if (dims[axis] != -1 || inferred) inference.reject("{} is not a valid target shape", *target);
      inferred = axis;
      dims[axis] = 1;
    }
  }

  const Dim count = product(input);
  const Dim stated = product(dims);
  if (inferred) dims[*inferred] = remaining_size(input, dims);
  if (count.is_static() && stated.is_static() && product(dims) != count) {
    inference.reject("{} elements do not fit the shape {}", count, *target);
  }
  if (inferred && stated == 0) inference.reject("the -1 in {} could be any size", *target);
  inference.set_dims(std::move(dims));
}

void Flatten::infer(Inference& inference) const {
  const Dims& input = inference.dims(0);
  const auto cut =
      input.begin() +
      (axis == std::ssize(input) ? axis : static_cast<int64_t>(resolve_axis(axis, input.size())));
  inference.set_dims({product(input.begin(), cut), product(cut, input.end())});
}

void Squeeze::infer(Inference& inference) const {
  const Dims& input = inference.dims(0);
  Dims dims;
  if (!inference.has(1) || product(inference.dims(1)) == 0) {
    const auto is_decided = [](const Dim& dim) { return dim.is_static() || ir::assume_at_least(dim, 2); };
    if (!std::ranges::all_of(input, is_decided)) return;
    std::ranges::copy_if(input, std::back_inserter(dims), [](const Dim& dim) { return dim != 1; });
  } else {
    const auto axes = inference.ints(1);
    if (!axes) return;
    const std::vector<bool> dropped = axis_mask(*axes, input.size());
    for (size_t axis = 0; axis < input.size(); ++axis) {
      if (!dropped[axis]) {
        dims.push_back(input[axis]);
      } else if (input[axis].differs_from(1)) {
        inference.reject("axis {} has the size {}, not 1", axis, input[axis]);
      }
    }
  }
  inference.set_dims(std::move(dims));
}

void Unsqueeze::infer(Inference& inference) const {
  const auto axes = inference.ints(1);
  if (!axes) return;
  ir::check_rank(axes->size());
  auto next = inference.dims(0).begin();
  Dims dims;
  for (const bool is_new : axis_mask(*axes, inference.rank(0) + axes->size()))
    dims.push_back(is_new ? 1 : *next++);
  inference.set_dims(std::move(dims));
}

void ShapeOf::infer(Inference& inference) const {
  Dims selected = between(inference.dims(0), start, end);
  inference.set_dims({std::ssize(selected)});
  inference.set_contents(std::move(selected));
}

void ShapeOf::compute(Inputs inputs, Outputs outputs) const {
  write_elements(outputs[0], between(inputs[0].shape(), start, end));
}

void add_shape_ops(Registry& registry) {
  registry.add<Reshape, Flatten, Squeeze, Unsqueeze, ShapeOf, Size>();
}

}  // namespace graphopt::ops
