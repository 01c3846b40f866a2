#include "ops/pooling/pooling.h"

#include <cmath>

#include "gpu/codegen/family.h"
#include "gpu/codegen/scalars.h"
#include "gpu/codegen/window.h"
#include "gpu/codegen/writer.h"

namespace graphopt::gpu::codegen {
namespace {

const ops::Window& pooling_window_of(const ir::Node& node) {
  const auto* max = node.op().as<ops::MaxPool>();
  return max != nullptr ? max->window : node.op().as<ops::AveragePool>()->window;
}

ops::WindowGeometry pooling_geometry_of(const ir::Node& node) {
  const ops::Window& window = pooling_window_of(node);
  return window.geometry(node.input(0)->type().shape(), window.kernel_shape);
}

Values maxima(Writer& writer, const Source& windows, const Walk& taps, const Position& at) {
  const std::string least = literal(-INFINITY);
  const Values peaks = writer.floats("peak", at.lanes(), least);
  writer.for_each(at, taps, [&](const Position& tap) {
    const Values values = writer.load(windows, tap, least);
    for (size_t lane = 0; lane < peaks.size(); ++lane)
      writer.line("{0} = maximum({0}, {1});", peaks[lane], values[lane]);
  });
  return peaks;
}

/// Where a tap counts towards the divisor.
std::vector<Bound> counted_taps(const ir::Node& node) {
  ops::WindowGeometry geometry = pooling_geometry_of(node);
  if (node.op().as<ops::AveragePool>()->count_include_pad) {
    for (ops::WindowAxis& axis : geometry)
      axis.input += std::exchange(axis.pad_before, 0) + std::exchange(axis.pad_after, 0);
  }
  return windows_of(input_view(node, 0), pooling_window_of(node), geometry, extents_of(*node.output()))
      .bounds;
}

Values means(Writer& writer, const Source& windows, const Walk& taps, const Position& at,
             const std::vector<Bound>& counted) {
  Values sums = writer.floats("sum", at.lanes(), "0");
  const std::string count = writer.variable("u32", "count", "0");
  writer.for_each(at, taps, [&](const Position& tap) {
    const Values values = writer.load(windows, tap);
    for (size_t lane = 0; lane < sums.size(); ++lane) writer.line("{} += {};", sums[lane], values[lane]);
    writer.when(tap.inside(counted), [&] { writer.line("++{};", count); });
  });
  for (std::string& sum : sums)
    sum = writer.define("float", "mean", text("quotient({}, max({}, 1u))", sum, count));
  return sums;
}

LaunchSequence make_pooling(const ir::Node& node) {
  const TensorView output = output_view(node);
  const Source windows =
      windows_of(input_view(node, 0), pooling_window_of(node), pooling_geometry_of(node), output.shape);
  const Walk taps(windows.view.shape, axes_between(output.shape.size(), windows.view.shape.size()));
  const Walk walk(output);

  Writer writer("pool");
  const Position at =
      writer.spread(walk, walk.moves_as_float4(windows) && walk.moves_as_float4(output) ? kFloat4Lanes : 1);
  writer.store(output, at,
               node.op().is<ops::MaxPool>() ? maxima(writer, windows, taps, at)
                                            : means(writer, windows, taps, at, counted_taps(node)));
  return {{writer.finish()}};
}

std::string pooling_refusal(const ir::Node& node) {
  if (node.outputs().size() > 1) return "it has no kernel for the indices of maxima";
  const std::string reason = real_refusal(node);
  return reason.empty() ? window_refusal(pooling_geometry_of(node)) : reason;
}

}  // namespace

const Family kPooling{is_one_of<ops::MaxPool, ops::AveragePool>, pooling_refusal,
                      [](const ir::Node& node) { return sole_candidate("pool", node, make_pooling); }};

}  // namespace graphopt::gpu::codegen
