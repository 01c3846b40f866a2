#include "ops/normalization/normalization.h"

#include <cmath>

#include "gpu/codegen/family.h"
#include "gpu/codegen/row_reducer.h"
#include "gpu/codegen/scalars.h"
#include "ops/common/axes.h"

// Softmax, LogSoftmax and LayerNormalization: two reductions of a row, and then a pass that writes it.

namespace graphopt::gpu::codegen {
namespace {

LaunchSequence make_softmax(const ir::Node& node) {
  const auto* logarithmic = node.op().as<ops::LogSoftmax>();
  const int64_t axis = logarithmic != nullptr ? logarithmic->axis : node.op().as<ops::Softmax>()->axis;
  const TensorView input = input_view(node, 0);

  Writer writer("softmax");
  const RowReducer reducer(writer, Rows::of(input, ops::axis_mask({axis}, input.shape.size())));
  const std::string peak = reducer.reduce("float", "fmax($0, $1)", literal(-INFINITY),
                                          [&](const Position& at) { return writer.load_one(input, at); });
  const auto shifted = [&](const Position& at) { return text("{} - {}", writer.load_one(input, at), peak); };
  const std::string sum = reducer.sum([&](const Position& at) { return text("exp({})", shifted(at)); });
  const std::string norm =
      writer.define("float", "norm", logarithmic != nullptr ? text("log({})", sum) : text("1.0f / {}", sum));
  reducer.for_share([&](const Position& at, const Index& /*step*/) {
    const std::string x = shifted(at);
    writer.store(output_view(node), at,
                 {logarithmic != nullptr ? text("{} - {}", x, norm) : text("exp({}) * {}", x, norm)});
  });
  return {{writer.finish()}};
}

LaunchSequence make_layer_normalization(const ir::Node& node) {
  const auto& op = *node.op().as<ops::LayerNormalization>();
  const TensorView input = input_view(node, 0);
  std::vector reduced(input.shape.size(), true);
  std::fill_n(reduced.begin(), ops::resolve_axis(op.axis, reduced.size()), false);
  const Rows rows = Rows::of(input, reduced);
  const std::string count = literal(static_cast<float>(rows.along.count()));

  Writer writer("layer_norm");
  const RowReducer reducer(writer, rows);
  const auto mean_of = [&](absl::FunctionRef<std::string(const Position&)> term) {
    return writer.define("float", "mean", text("quotient({}, {})", reducer.sum(term), count));
  };
  // Measured from the row's first element, small differences survive beside a large common offset.
  const std::string pivot = writer.variable("float", "pivot", "0");
  reducer.for_all_members([&] { writer.line("{} = {};", pivot, writer.load_one(input, reducer.row())); });
  const auto shifted = [&](const Position& at) {
    return text("({} - {})", writer.load_one(input, at), pivot);
  };
  const std::string mean = mean_of(shifted);
  const auto centred = [&](const Position& at) { return text("({} - {})", shifted(at), mean); };
  const std::string variance = mean_of([&](const Position& at) { return text("{0} * {0}", centred(at)); });
  const std::string deviation =
      writer.define("float", "deviation", text("root({} + {})", variance, literal(op.epsilon)));

  reducer.for_share([&](const Position& at, const Index& /*step*/) {
    const auto parameter = [&](size_t index) {
      return writer.load_one(broadcast_to(input_view(node, index), input.shape), at);
    };
    std::string y = text("quotient({}, {})", centred(at), deviation);
    y += " * " + parameter(1);
    if (node.input(2) != nullptr) y += " + " + parameter(2);
    writer.store(output_view(node), at, {y});
  });
  const Values statistics{text("{} + {}", pivot, mean), "1.0f / " + deviation};
  for (size_t i = 1; i < node.outputs().size(); ++i)
    reducer.for_leader([&] { writer.store(output_view(node, i), reducer.row(), {statistics[i - 1]}); });
  return {{writer.finish()}};
}

}  // namespace

const Family kSoftmax{is_one_of<ops::Softmax, ops::LogSoftmax>, real_refusal,
                      [](const ir::Node& node) { return sole_candidate("softmax", node, make_softmax); }};

const Family kLayerNormalization{
    is_one_of<ops::LayerNormalization>, [](const ir::Node& node) { return type_refusal(node, is_real); },
    [](const ir::Node& node) { return sole_candidate("layer_norm", node, make_layer_normalization); }};

}  // namespace graphopt::gpu::codegen
