#include <algorithm>
#include <array>

#include "ops/conv/conv.h"
#include "ops/data_movement/movement.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"

// A 3-D convolution is a 2-D one of a batch of slices, each with its neighbours in depth as further channels.
// That one can use Winograd, whose savings outweigh the copies.

namespace graphopt::passes {
namespace {

using ir::Ints;

bool gains_from_winograd(const Shape& weights, const ops::WindowGeometry& axes) {
  constexpr int64_t kFewestChannels = 16;
  const auto suits = [&](const ops::WindowAxis& axis) {
    return axis.stride == 1 && axis.dilation == 1 && axis.kernel == axes[1].kernel && axis.kernel >= 3 &&
           axis.kernel <= 5;
  };
  return suits(axes[1]) && suits(axes[2]) && std::min(weights[0], weights[1]) >= kFewestChannels;
}

/// From [..., depth, channels, height, width] to the same with a slice's channels for each tap.
Value* with_neighbours(Match& match, Value* slices, const ops::WindowAxis& deep) {
  const size_t rank = slices->type().rank();
  const int64_t axis = static_cast<int64_t>(rank) - 4;
  Ints pads(2 * rank);
  pads[axis] = deep.pad_before;
  pads[rank + axis] = deep.pad_after;
  Value* padded = match.add(ops::Pad(), {slices, match.list(pads)});
  Values neighbours;
  for (int64_t tap = 0; tap < deep.kernel; ++tap) {
    const int64_t unread = (deep.kernel - 1 - tap) * deep.dilation;
    neighbours.push_back(match.add(ops::named("Slice"), {padded, match.list({tap * deep.dilation}),
                                                         match.list({unread > 0 ? -unread : INT64_MAX}),
                                                         match.list({axis}), match.list({deep.stride})}));
  }
  return match.add(ops::named("Concat", {{"axis", axis + 1}}), neighbours);
}

Proposal conv_of_slices(Match& match) {
  constexpr size_t kMostStackedBytes = size_t{1} << 30;
  const Node& root = match.root();
  ops::Conv conv = *root.op().as<ops::Conv>();
  const ir::Type& volume = root.input(0)->type();
  if (volume.rank() != 5 || volume.element() != ElementType::Float32 || volume.is_empty() ||
      !root.input(1)->constant() || conv.group != 1)
    return no_match();
  const Shape shape = root.input(1)->type().shape();
  const ops::WindowGeometry axes = conv.window.stated_axes(5, {shape.begin() + 2, shape.end()});
  if (!gains_from_winograd(shape, axes)) return no_match();
  const ops::WindowAxis& deep = axes[0];
  if (conv.window.auto_pad != ops::Window::AutoPad::NotSet) return decline("its padding is automatic");
  if (!volume.dims()[2].is_static() && deep.pad_before + deep.pad_after + 1 < deep.extent())
    return decline("the window may not fit the depth");
  if (volume.typical().byte_size() > kMostStackedBytes / deep.kernel)
    return decline("the stacked slices would be too large");
  if (match.exactness() != ir::Exactness::None) return decline_inexact();

  const ops::Transpose swap({0, 2, 1, 3, 4});
  const Tensor weights = ir::evaluate(swap, std::array{root.input(1)->constant()->tensor()}, 1)[0];
  conv.window = {.strides = {1, 1},
                 .pads = {axes[1].pad_before, axes[2].pad_before, axes[1].pad_after, axes[2].pad_after}};
  const auto convolved = [&](Value* images) {
    return match.add(
        conv, {images, match.constant(weights.reshaped({shape[0], shape[2] * shape[1], shape[3], shape[4]})),
               root.input(2)});
  };
  Value* slices = match.add(swap, {root.input(0)});
  // One volume's slices are images from the start, so the copies can share the convolution's layout.
  if (volume.dims()[0] == 1) {
    Value* stacked = with_neighbours(match, match.add(ops::Squeeze(), {slices, match.list({0})}), deep);
    return match.add(swap, {match.add(ops::Unsqueeze(), {convolved(stacked), match.list({0})})});
  }
  Value* stacked = with_neighbours(match, slices, deep);
  const auto sizes = [&](Value* value, int64_t start, int64_t end) {
    return match.add(ops::named("Shape", {{"start", start}, {"end", end}}), {value});
  };
  const auto reshaped = [&](Value* value, Value* outer, int64_t inner) {
    return match.add(ops::Reshape(true), {value, match.add(ops::named("Concat", {{"axis", 0}}),
                                                           {outer, sizes(value, inner, INT64_MAX)})});
  };
  Value* count = match.add(ops::named("Mul"), {sizes(stacked, 0, 1), sizes(stacked, 1, 2)});
  return match.add(swap, {reshaped(convolved(reshaped(stacked, count, 2)), sizes(stacked, 0, 2), 1)});
}

}  // namespace

void lower_conv3d(PassRun& run) {
  // There is no Winograd on GPUs, or in bfloat16.
  const bool applies = run.backend.placement() == nullptr && run.options.precision != Precision::BFloat16;
  apply_rules(run, {rule<ops::Conv>("slices", [=](Match& match) {
                return applies ? conv_of_slices(match) : no_match();
              })});
}

}  // namespace graphopt::passes
