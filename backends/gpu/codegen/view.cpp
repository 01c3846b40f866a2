#include "gpu/codegen/view.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "ir/strides.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {
namespace {

/// A slice's strides are those of a whole of which it knows nothing, so they are free if any size is. They
/// are as aligned as its dense ones, as Policy::can_slice() sees to.
TensorView view_of_value(Operand operand, const ir::Value& value) {
  TensorView view{std::move(operand), value.type().stored_element(), extents_of(value),
                  fixed_extents(ir::strides_of(value))};
  if (!value.generic) return view;
  view.strides = dense_strides_like(view.shape, ir::dense_strides(value.type()));
  for (size_t axis = 0; axis < value.strides.size(); ++axis) {
    Extent& stride = view.strides[axis];
    const auto vector = static_cast<int64_t>(kTensorAlignment / storage_bytes(view.element, 1));
    if (stride != value.strides[axis])
      stride = Extent::free(value.strides[axis], std::gcd(stride.divisor(), vector));
  }
  return view;
}

}  // namespace

Extents extents_of(const ir::Value& value) {
  Extents extents = fixed_extents(value.type().shape());
  for (size_t axis = 0; value.generic && axis < extents.size(); ++axis)
    extents[axis] = Extent::of_axis(extents[axis].value(), value.generic->type.dims()[axis]);
  return extents;
}

bool has_free_extents(const ir::Node& node) {
  const auto is_free = [](const ir::Value* value) {
    return value != nullptr && value->generic && !value->generic->type.is_static();
  };
  return std::ranges::any_of(node.inputs(), is_free) || std::ranges::any_of(node.outputs(), is_free);
}

TensorView view_of(Operand operand, const ir::Type& type) {
  return {std::move(operand), type.stored_element(), fixed_extents(type.shape()),
          fixed_extents(ir::dense_strides(type))};
}

TensorView input_view(const ir::Node& node, size_t index) {
  return view_of_value(operand_of(node, index), *node.input(index));
}

TensorView output_view(const ir::Node& node, size_t index) {
  return view_of_value(Output{index}, *node.output(index));
}

namespace codegen {

Axes axes_between(size_t first, size_t end) {
  Axes axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

TensorView table_view(Tensor table) {
  const auto constant = std::make_shared<const ir::Constant>(std::move(table));
  return view_of(Weight{constant}, constant->type());
}

Extents unit_strides(size_t axis) {
  Extents strides(axis + 1);
  strides[axis] = 1;
  return strides;
}

Axes memory_order(const TensorView& view) {
  Axes axes = axes_between(0, view.shape.size());
  std::erase_if(axes, [&](size_t axis) { return view.shape[axis].is(1); });
  std::ranges::stable_sort(axes, std::greater{}, [&](size_t axis) { return view.strides[axis].value(); });
  return axes;
}

bool lie_alike(const TensorView& a, const TensorView& b) {
  return a.element == b.element && a.shape == b.shape &&
         std::ranges::all_of(memory_order(a),
                             [&](size_t axis) { return a.strides[axis] == b.strides[axis]; });
}

TensorView broadcast_to(TensorView view, const Extents& shape) {
  Extents strides(shape.size());
  for (const size_t axis : memory_order(view))
    strides[axis + shape.size() - view.shape.size()] = view.strides[axis];
  view.shape = shape;
  view.strides = std::move(strides);
  return view;
}

TensorView split_axis(TensorView view, size_t axis, int64_t parts) {
  view.shape[axis] = view.shape[axis] / parts;
  const Extent stride = view.strides[axis] * view.shape[axis];
  view.shape.insert(view.shape.begin() + axis, parts);
  view.strides.insert(view.strides.begin() + axis, stride);
  return view;
}

size_t add_axis(TensorView& view, Extent size, Extent stride) {
  view.shape.push_back(size);
  view.strides.push_back(stride);
  return view.shape.size() - 1;
}

size_t detach_axis(TensorView& view, size_t axis) {
  return add_axis(view, view.shape[axis], std::exchange(view.strides[axis], 0));
}

}  // namespace codegen
}  // namespace graphopt::gpu
