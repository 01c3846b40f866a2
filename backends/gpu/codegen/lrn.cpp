#include <algorithm>

#include "gpu/codegen/family.h"
#include "gpu/codegen/scalars.h"
#include "gpu/codegen/writer.h"
#include "ops/normalization/normalization.h"

namespace graphopt::gpu::codegen {
namespace {

LaunchSequence make_lrn(const ir::Node& node) {
  const auto& op = *node.op().as<ops::Lrn>();
  const TensorView input = input_view(node, 0);
  const TensorView output = output_view(node);
  const Extent channels = input.shape[1];
  const int64_t before = std::min((op.size - 1) / 2, channels.value() - 1);
  const int64_t after = std::min(op.size / 2, channels.value() - 1);

  Source neighbours(input);
  const size_t tap = add_axis(neighbours.view, before + 1 + after, input.strides[1]);
  neighbours.view.origin = -before * input.strides[1];
  neighbours.bounds = {{unit_strides(tap), -before, channels}};
  neighbours.bounds[0].strides[1] = 1;

  Writer writer("lrn");
  const Position at = writer.spread(Walk(output));
  const std::string squares = writer.variable("float", "squares", "0");
  writer.for_each(at, Walk(neighbours.view.shape, {tap}), [&](const Position& neighbour) {
    writer.line("{0} += {1} * {1};", squares, writer.load_one(neighbours, neighbour));
  });
  writer.store(output, at,
               {text("{} / pow({} + {} * {}, {})", writer.load_one(input, at), literal(op.bias),
                     literal(op.alpha / static_cast<float>(op.size)), squares, literal(op.beta))});
  return {{writer.finish()}};
}

}  // namespace

const Family kLrn{is_one_of<ops::Lrn>, real_refusal,
                  [](const ir::Node& node) { return sole_candidate("lrn", node, make_lrn); }};

}  // namespace graphopt::gpu::codegen
