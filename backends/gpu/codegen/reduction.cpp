#include <algorithm>
#include <cmath>

#include "gpu/codegen/family.h"
#include "gpu/codegen/formulas.h"
#include "gpu/codegen/row_reducer.h"
#include "gpu/codegen/scalars.h"
#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "ops/reduction/reductions.h"
#include "tensor/elements.h"

// Reductions, global pooling, ArgMax and ArgMin.

namespace graphopt::gpu::codegen {
namespace {

using Kind = ops::Reduction::Kind;

/// Rows that would give each work-item far more elements than this are first reduced in pieces.
constexpr int64_t kLongestShare = 64;

/// The output as a view of the input's space, whether or not it keeps the reduced axes.
TensorView result_view(const ir::Node& node, const std::vector<bool>& reduced) {
  TensorView result = output_view(node);
  if (result.shape.size() == reduced.size()) return result;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis]) continue;
    result.shape.insert(result.shape.begin() + axis, 1);
    result.strides.insert(result.strides.begin() + axis, 0);
  }
  return result;
}

std::string neutral(Kind kind, ElementType type) {
  if (kind != Kind::Min && kind != Kind::Max) return kind == Kind::Product ? "1" : "0";
  if (is_real(type)) return literal(kind == Kind::Min ? INFINITY : -INFINITY);
  if (type == ElementType::Bool) return kind == Kind::Min ? "1" : "0";
  const uint64_t greatest = UINT64_MAX >> (64 - bit_width(type) + (is_signed_integer(type) ? 1 : 0));
  return literal(make_tensor<uint64_t>(type, {}, {kind == Kind::Min ? greatest : ~greatest}));
}

std::string_view step_of(Kind kind) {
  if (kind == Kind::Min || kind == Kind::Max) return kind == Kind::Min ? "Min" : "Max";
  return kind == Kind::Product ? "Mul" : "Add";
}

std::string reduce(const RowReducer& reducer, Kind kind, ElementType type,
                   absl::FunctionRef<std::string(const Position&)> term) {
  return reducer.reduce(value_type(type), plain_formula(step_of(kind), type), neutral(kind, type), term);
}

/// Room for one result for each row, dense and in the input's order.
TensorView row_results(TensorView input, const std::vector<bool>& reduced) {
  if (is_stored_real(input.element)) input.element = ElementType::Float32;
  Axes fastest_first = memory_order(input);
  std::ranges::reverse(fastest_first);
  Extent stride = 1;
  for (const size_t axis : fastest_first) {
    if (reduced[axis]) input.shape[axis] = 1;
    input.strides[axis] = stride;
    stride *= input.shape[axis];
  }
  return input;
}

/// Reduces pieces of the rows into scratch memory, and makes `input` and `reduced` describe what is left.
void shorten_rows(LaunchSequence& sequence, Kind kind, ElementType type, TensorView& input,
                  std::vector<bool>& reduced) {
  const Rows whole = Rows::of(input, reduced);
  const int64_t piece = whole.items_per_row() * kLongestShare;
  TensorView partial = row_results(input, reduced);
  const size_t piece_axis = add_axis(partial, parts_of(whole.along.count(), piece), whole.rows.count());
  partial.operand = sequence.add_scratch(count_of(partial.shape).value() * width_of(partial.element));

  Extents space = partial.shape;
  space.emplace_back(piece);
  Writer writer("reduce");
  const RowReducer reducer(writer, {Walk(partial), Walk(space, {piece_axis + 1}), whole.lie_along});
  const std::string total = reduce(reducer, kind, type, [&](const Position& at) {
    const Index step = writer.let("step", at.coordinate(piece_axis) * piece + at.coordinate(piece_axis + 1));
    return writer.load(input, at.with(step, whole.along).provided(below(step, whole.along.count())),
                       neutral(kind, type))[0];
  });
  reducer.for_leader([&] { writer.store(partial, reducer.row(), {total}); });
  sequence.launches.push_back(writer.finish());
  input = std::move(partial);
  reduced.push_back(true);
}

const ops::Reduction& reduction_of(const ir::Node& node) {
  return dynamic_cast<const ops::Reduction&>(node.op());
}

LaunchSequence make_reduction(const ir::Node& node) {
  const Kind kind = reduction_of(node).kind();
  const ElementType type = node.input(0)->type().element();
  TensorView input = input_view(node, 0);
  const std::vector<Tensor> parameters = *ops::known_parameters(node);
  std::vector<bool> reduced = reduction_of(node).reduced_axes(input.shape.size(), ir::Inputs(parameters)[1]);
  const TensorView result = result_view(node, reduced);

  LaunchSequence sequence;
  const Rows rows = Rows::of(input, reduced);
  if (rows.along.count().ceiling() > 2 * rows.items_per_row() * kLongestShare)
    shorten_rows(sequence, kind, type, input, reduced);

  Writer writer("reduce");
  const RowReducer reducer(writer, Rows::of(input, reduced));
  std::string total =
      reduce(reducer, kind, type, [&](const Position& at) { return writer.load_one(input, at); });
  if (kind == Kind::Mean) total = text("quotient({}, {})", total, as_real(rows.along.count()));
  reducer.for_leader([&] { writer.store(result, reducer.row(), {total}); });
  sequence.launches.push_back(writer.finish());
  return sequence;
}

bool is_reduction(const ir::Op& op) { return dynamic_cast<const ops::Reduction*>(&op) != nullptr; }

std::string reduction_refusal(const ir::Node& node) {
  const bool is_exact =
      is_arithmetic(node.input(0)->type().element()) && reduction_of(node).kind() != Kind::Mean;
  const std::string reason = is_exact ? "" : real_refusal(node);
  return reason.empty() ? parameter_refusal(node) : reason;
}

LaunchSequence make_arg_reduction(const ir::Node& node) {
  const auto& op = dynamic_cast<const ops::ArgReduction&>(node.op());
  const TensorView input = input_view(node, 0);
  const std::vector<bool> reduced = ops::axis_mask({op.axis}, input.shape.size());
  const std::string type = value_type(input.element);

  Writer writer("search");
  const RowReducer reducer(writer, Rows::of(input, reduced));
  // Every member starts from the first element, so a NaN wins only there, as in the reference kernel.
  const std::string best = writer.variable(type, "best", "0");
  const std::string place = writer.variable("u32", "place", "0");
  reducer.for_all_members([&] { writer.line("{} = {};", best, writer.load_one(input, reducer.row())); });
  const auto challenge = [&](const Values& rival) {
    writer.when(text("{0} {1} {2} || ({0} == {2} && {3} {4} {5})", rival[0], op.finds_greatest() ? '>' : '<',
                     best, rival[1], op.select_last_index ? '>' : '<', place),
                [&] {
                  writer.line("{} = {};", best, rival[0]);
                  writer.line("{} = {};", place, rival[1]);
                });
  };
  reducer.for_share([&](const Position& at, const Index& step) {
    challenge({writer.load_one(input, at), to_string(step)});
  });
  reducer.combine({{type, best}, {"u32", place}}, challenge);
  reducer.for_leader([&] { writer.store(result_view(node, reduced), reducer.row(), {place}); });
  return {{writer.finish()}};
}

bool is_arg_reduction(const ir::Op& op) { return dynamic_cast<const ops::ArgReduction*>(&op) != nullptr; }

}  // namespace

const Family kReduction{is_reduction, reduction_refusal,
                        [](const ir::Node& node) { return sole_candidate("reduce", node, make_reduction); }};

const Family kArgReduction{
    is_arg_reduction, [](const ir::Node& node) { return type_refusal(node, is_arithmetic); },
    [](const ir::Node& node) { return sole_candidate("search", node, make_arg_reduction); }};

}  // namespace graphopt::gpu::codegen
