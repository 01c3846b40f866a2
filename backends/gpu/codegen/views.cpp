#include <algorithm>
#include <optional>

#include "gpu/codegen/copy.h"
#include "gpu/codegen/family.h"
#include "ir/strides.h"
#include "ops/common/parameters.h"
#include "ops/data_movement/identity.h"

// Ops that keep the logical order of the elements. They take no kernel unless elements move or are converted.

namespace graphopt::gpu::codegen {
namespace {

bool covers_views(const ir::Op& op) { return op.traits().view || op.is<ops::Reorder, ops::Dropout>(); }

/// The same bytes under another shape, if strides can say so.
std::optional<TensorView> reshaped(TensorView view, const Extents& shape) {
  const std::optional<Shape> values =
      ir::reshaped_strides(values_of(view.shape), values_of(view.strides), values_of(shape));
  if (!values) return std::nullopt;
  // Each stride is an old one, or else continues the next axis.
  Extents strides = fixed_extents(*values);
  const Axes old_axes = memory_order(view);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Extent continued = axis + 1 < shape.size() ? strides[axis + 1] * shape[axis + 1] : Extent(1);
    const auto old =
        std::ranges::find(old_axes, strides[axis], [&](size_t own) { return view.strides[own]; });
    if (old != old_axes.end()) {
      strides[axis] = view.strides[*old];
    } else if (continued == strides[axis]) {
      strides[axis] = continued;
    }
  }
  view.shape = shape;
  view.strides = std::move(strides);
  return view;
}

/// Nothing if neither side can take the other's shape.
std::optional<Copy> as_copy(const TensorView& from, const TensorView& to) {
  if (const auto source = reshaped(from, to.shape)) return Copy{*source, to};
  if (const auto target = reshaped(to, from.shape)) return Copy{from, *target};
  return std::nullopt;
}

Launch reshape_launch(const TensorView& from, const TensorView& to) {
  Writer writer("reshape");
  const Position at = writer.spread(Walk(to));
  const Index logical = writer.let("logical", at.offset(row_major_strides(to.shape)));
  TensorView source = from;
  source.strides.insert(source.strides.begin(), to.shape.size(), 0);
  source.shape.insert(source.shape.begin(), to.shape.begin(), to.shape.end());
  Copy{source, to}.write(
      writer, at.with(logical, Walk(source.shape, axes_between(to.shape.size(), source.shape.size()))));
  return writer.finish();
}

Launch mask_launch(const TensorView& mask) {
  Writer writer("mask");
  writer.store(mask, writer.spread(Walk(mask)), {"1"});
  return writer.finish();
}

bool is_view(const ir::Node& node) {
  const auto copy = as_copy(input_view(node, 0), output_view(node));
  return copy && lie_alike(copy->from.view, copy->to) && node.outputs().size() == 1;
}

LaunchSequence make_views(const ir::Node& node) {
  if (is_view(node)) return {.is_view = true};
  const TensorView from = input_view(node, 0);
  const TensorView to = output_view(node);
  const auto copy = as_copy(from, to);
  LaunchSequence sequence{{copy ? copy_launch("reorder", *copy) : reshape_launch(from, to)}};
  if (node.outputs().size() > 1) sequence.launches.push_back(mask_launch(output_view(node, 1)));
  return sequence;
}

}  // namespace

const Family kViews{covers_views, no_refusal, [](const ir::Node& node) {
                      return sole_candidate(is_view(node) ? "view" : "reorder", node, make_views);
                    }};

}  // namespace graphopt::gpu::codegen
