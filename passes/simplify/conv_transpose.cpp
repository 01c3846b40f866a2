#include <algorithm>

#include "ops/common/axes.h"
#include "ops/conv/conv.h"
#include "ops/conv/conv_transpose.h"
#include "ops/data_movement/index_map.h"
#include "ops/registry.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// With a stride of s, every s-th result of a transposed convolution comes from every s-th tap. So each such
// phase is an ordinary convolution with a short, mirrored kernel, and one with all phases as its filters
// gives them at once. Where some phases have fewer taps, each gets a convolution of its own: a tap of zero
// would carry an infinity or a NaN to results that do not depend on it.

namespace graphopt::passes {
namespace {

using ir::Ints;

struct Phases {
  ops::Conv conv;
  ops::Interleave interleave;

  /// `trims` leaves out the results that would be cropped in whole strides.
  Phases(const ops::WindowGeometry& axes, bool trims) {
    ops::Window& window = conv.window;
    window.pads.resize(2 * axes.size());
    interleave.crops.resize(2 * axes.size());
    for (size_t a = 0; a < axes.size(); ++a) {
      const ops::WindowAxis& axis = axes[a];
      const int64_t span = divide_up(axis.extent(), axis.stride);
      window.kernel_shape.push_back(axis.stride == 1 ? axis.kernel : span);
      window.dilations.push_back(axis.stride == 1 ? axis.dilation : 1);
      interleave.factors.push_back(axis.stride);
      const auto trim = [&](size_t side, int64_t crop) {
        const int64_t fewer = std::min(ir::Dim(crop).floor_divide(axis.stride).value(), trims ? span - 1 : 0);
        window.pads[side] = span - 1 - fewer;
        interleave.crops[side] = crop - fewer * axis.stride;
      };
      trim(a, axis.pad_before);
      trim(a + axes.size(), span * axis.stride - axis.extent() + axis.pad_after);
    }
  }

  /// From [C, M / group, kernel...] to [group * phases * M / group, C / group, shorter kernel...].
  Tensor weights(const Tensor& given, const ops::WindowGeometry& axes) const {
    const Shape& from = given.shape();
    const Ints& kernel = conv.window.kernel_shape;
    const int64_t phases = ops::size_of(interleave.factors);
    const int64_t depth = from[0] / conv.group;
    Shape shape{conv.group * phases * from[1], depth};
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    Tensor result(given.type(), shape);
    const int64_t taps = ops::size_of(kernel);
    int64_t source = 0;
    ops::for_each_index(from, [&](const Ints& index) {
      int64_t phase = 0;
      int64_t tap = 0;
      for (size_t a = 0; a < axes.size(); ++a) {
        const int64_t place = axes[a].stride == 1 ? index[a + 2] : index[a + 2] * axes[a].dilation;
        phase = phase * axes[a].stride + place % axes[a].stride;
        tap = tap * kernel[a] + kernel[a] - 1 - place / axes[a].stride;
      }
      const int64_t filter = (index[0] / depth * phases + phase) * from[1] + index[1];
      copy_elements(given, source++, result, (filter * depth + index[0] % depth) * taps + tap);
    });
    return result;
  }

  Tensor biases(const Tensor& given) const {
    const int64_t per_group = std::ssize(given) / conv.group;
    const int64_t count = conv.group * ops::size_of(interleave.factors) * per_group;
    return ops::expanded(given.reshaped({conv.group, 1, per_group}),
                         {conv.group, ops::size_of(interleave.factors), per_group})
        .reshaped({count});
  }
};

/// The places in the shorter, mirrored kernel at which a phase has taps.
Ints taps_of_phase(const ops::WindowAxis& axis, int64_t phase) {
  Ints taps;
  for (int64_t place = axis.extent() - 1; place >= 0; place -= axis.dilation) {
    if (place % axis.stride == phase)
      taps.push_back(divide_up(axis.extent(), axis.stride) - 1 - place / axis.stride);
  }
  return taps;
}

/// The results of a convolution for each phase, joined along the channels.
Value* phase_by_phase(Match& match, const Phases& phases, const ops::WindowGeometry& axes) {
  const Node& node = match.root();
  const Tensor all = phases.weights(node.input(1)->constant()->tensor(), axes);
  const int64_t count = ops::size_of(phases.interleave.factors);
  const int64_t per_group = all.shape()[0] / phases.conv.group / count;
  Values parts;
  ops::for_each_index(phases.interleave.factors, [&](const Ints& phase) {
    Ints filters;
    for (int64_t filter = 0; filter < phases.conv.group * per_group; ++filter)
      filters.push_back((filter / per_group * count + std::ssize(parts)) * per_group + filter % per_group);
    Tensor weights = ops::picked(all, 0, filters);
    ops::Conv conv = phases.conv;
    for (size_t a = 0; a < axes.size(); ++a) {
      if (axes[a].stride == 1) continue;
      const Ints taps = taps_of_phase(axes[a], phase[a]);
      if (taps.empty()) return parts.push_back(nullptr);
      weights = ops::picked(weights, a + 2, taps);
      conv.window.pads[a] -= taps.front();
      conv.window.pads[a + axes.size()] -= conv.window.kernel_shape[a] - 1 - taps.back();
      conv.window.kernel_shape[a] = std::ssize(taps);
      conv.window.dilations[a] = taps.size() > 1 ? taps[1] - taps[0] : 1;
    }
    parts.push_back(match.add(conv, {node.input(0), match.constant(weights), node.input(2)}));
  });

  // A phase with no tap has the bias alone. The first phase always has one.
  if (std::ranges::count(parts, nullptr) > 0) {
    Shape per_channel(axes.size() + 1, 1);
    per_channel[0] = phases.conv.group * per_group;
    const Value* bias = node.input(2);
    const Tensor fill =
        bias != nullptr ? bias->constant()->tensor().reshaped(per_channel) : Tensor(all.type(), per_channel);
    Value* shape = match.add(ops::named("Shape"), {parts[0]});
    std::ranges::replace(parts, nullptr, match.add(ops::named("Expand"), {match.constant(fill), shape}));
  }
  return match.add(ops::named("Concat", {{"axis", 1}}), parts);
}

Proposal conv_by_phases(Match& match) {
  constexpr double kMostGrowth = 16;
  constexpr int64_t kMostDepthwisePhases = 16;
  const Node& node = match.root();
  const auto* op = node.op().as<ops::ConvTranspose>();
  if (!node.input(0)->type().has_rank()) return no_match();
  const Value* bias = node.input(2);
  if (!node.input(1)->constant() || (bias != nullptr && !bias->constant()))
    return decline("its weights are not constant");
  const Shape shape = node.input(1)->type().shape();
  if (element_count(shape) == 0) return no_match();
  const auto axes = op->axes(node.input(0)->dims(), {shape.begin() + 2, shape.end()});
  if (!axes) return decline("its padding depends on a free size");
  double growth = 1;
  for (const ops::WindowAxis& axis : *axes) {
    if (axis.stride > 1)
      growth *= static_cast<double>(round_up(axis.extent(), axis.stride)) / static_cast<double>(axis.kernel);
  }
  if (growth > kMostGrowth) return decline("most of its phases would have no tap");

  Phases phases(*axes, growth == 1);
  phases.conv.group = op->group;
  // One convolution for all phases would no longer be depthwise.
  const bool stays_depthwise = op->group > 1 && shape[0] == op->group && shape[1] == 1 &&
                               ops::size_of(phases.interleave.factors) <= kMostDepthwisePhases;
  if (growth > 1 || stays_depthwise)
    return match.add(phases.interleave, {phase_by_phase(match, phases, *axes)});
  phases.interleave.group = op->group;
  Value* spread = match.add(
      phases.conv, {node.input(0), match.constant(phases.weights(node.input(1)->constant()->tensor(), *axes)),
                    bias != nullptr ? match.constant(phases.biases(bias->constant()->tensor())) : nullptr});
  const bool is_done =
      ops::size_of(phases.interleave.factors) == 1 && std::ranges::max(phases.interleave.crops) == 0;
  return is_done ? spread : match.add(phases.interleave, {spread});
}

}  // namespace

void lower_conv_transpose(PassRun& run) {
  apply_rules(run, {rule<ops::ConvTranspose>("phases", conv_by_phases)});
}

}  // namespace graphopt::passes
