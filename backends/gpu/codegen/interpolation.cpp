#include <algorithm>

#include "gpu/codegen/family.h"
#include "gpu/codegen/writer.h"
#include "ops/common/parameters.h"
#include "ops/image/resize.h"
#include "tensor/elements.h"

// Linear and cubic Resize: each result is a weighted sum, with a loop over the taps of each resized axis.

namespace graphopt::gpu::codegen {
namespace {

/// Equally many taps for each position along one axis of the result.
struct TapTable {
  size_t axis;
  size_t source_axis;  ///< Of the input, which gets each tap's source as its coordinate.
  int64_t taps = 1;
  TensorView sources;
  TensorView weights;
};

TapTable tap_table(const ops::Resize& op, const ops::Resize::Axis& axis, size_t source_axis) {
  TapTable table{axis.index, source_axis};
  std::vector<std::vector<ops::Resize::Tap>> lists;
  for (int64_t position = 0; position < axis.output; ++position) {
    lists.push_back(op.taps(position, axis));
    table.taps = std::max(table.taps, std::ssize(lists.back()));
  }
  std::vector<int64_t> sources;
  std::vector<double> weights;
  for (auto& list : lists) {
    list.resize(table.taps, {list.empty() ? 0 : list.back().source, 0});
    for (const auto& [source, weight] : list) {
      sources.push_back(source);
      weights.push_back(weight);
    }
  }
  table.sources = table_view(make_tensor(ElementType::UInt32, {std::ssize(sources)}, sources));
  table.weights = table_view(make_tensor(ElementType::Float32, {std::ssize(weights)}, weights));
  return table;
}

Values blend(Writer& writer, const TensorView& input, std::span<const TapTable> tables, const Position& at) {
  if (tables.empty()) return writer.load(input, at);
  const TapTable& table = tables.front();
  const Values sums = writer.floats("sum", at.lanes(), "0");
  writer.loop(0, table.taps, 1, [&](const Index& tap) {
    const Position entry = Position().with(at.coordinate(table.axis) * table.taps + tap, Walk(table.sources));
    const Index source(writer.load_one(table.sources, entry));
    const std::string weight = writer.load_one(table.weights, entry);
    // The table's padding must not turn an infinity into NaN.
    writer.when(text("{} != 0", weight), [&] {
      const Values values =
          blend(writer, input, tables.subspan(1), at.with(source, Walk(input.shape, {table.source_axis})));
      for (size_t lane = 0; lane < sums.size(); ++lane)
        writer.line("{} += {} * {};", sums[lane], weight, values[lane]);
    });
  });
  return sums;
}

LaunchSequence make_interpolation(const ir::Node& node) {
  const auto& op = *node.op().as<ops::Resize>();
  const std::vector<Tensor> parameters = *ops::known_parameters(node);
  const TensorView output = output_view(node);
  TensorView input = input_view(node, 0);
  std::vector<TapTable> tables;
  for (const ops::Resize::Axis& axis :
       op.changed_axes(values_of(input.shape), ir::Inputs(parameters), values_of(output.shape)))
    tables.push_back(tap_table(op, axis, detach_axis(input, axis.index)));

  Writer writer("interpolate");
  const Walk walk(output);
  const Position at =
      writer.spread(walk, walk.moves_as_float4(input) && walk.moves_as_float4(output) ? kFloat4Lanes : 1);
  writer.store(output, at, blend(writer, input, tables, at));
  return {{writer.finish()}};
}

bool covers_interpolation(const ir::Op& op) {
  const auto* resize = op.as<ops::Resize>();
  return resize != nullptr && resize->only_mixes();
}

std::string interpolation_refusal(const ir::Node& node) {
  if (node.exactness == ir::Exactness::Full) return "its exact result decides, which takes sums in float64";
  const std::string reason = real_refusal(node);
  return reason.empty() ? parameter_refusal(node) : reason;
}

}  // namespace

const Family kInterpolation{covers_interpolation, interpolation_refusal, [](const ir::Node& node) {
                              return sole_candidate("interpolate", node, make_interpolation);
                            }};

}  // namespace graphopt::gpu::codegen
