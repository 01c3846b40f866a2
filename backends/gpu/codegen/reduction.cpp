#include <algorithm>
#include <cmath>

#include "base/sizes.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/formulas.h"
#include "gpu/codegen/scalars.h"
#include "gpu/codegen/teams.h"
#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "ops/reduction/reductions.h"
#include "tensor/elements.h"

// Reductions, global pooling, ArgMax and ArgMin.

namespace graphopt::gpu::codegen {
namespace {

using Kind = ops::Reduction::Kind;

/// Rows that would give each work-item far more elements than this are first folded in pieces.
constexpr int64_t kLongestShare = 64;

/// The output as a view of the input's space, whether or not it keeps the folded axes.
TensorView result_view(const ir::Node& node, const std::vector<bool>& folded) {
  TensorView result = output_view(node);
  if (result.shape.size() == folded.size()) return result;
  for (size_t axis = 0; axis < folded.size(); ++axis) {
    if (!folded[axis]) continue;
    result.shape.insert(result.shape.begin() + axis, 1);
    result.strides.insert(result.strides.begin() + axis, 0);
  }
  return result;
}

std::string neutral(Kind kind, ElementType type) {
  if (kind != Kind::Min && kind != Kind::Max) return kind == Kind::Product ? "1" : "0";
  if (is_real(type)) return literal(kind == Kind::Min ? INFINITY : -INFINITY);
  const uint64_t greatest = UINT64_MAX >> (64 - bit_width(type) + (is_signed_integer(type) ? 1 : 0));
  return literal(make_tensor<uint64_t>(type, {}, {kind == Kind::Min ? greatest : ~greatest}));
}

std::string_view step_of(Kind kind) {
  if (kind == Kind::Min || kind == Kind::Max) return kind == Kind::Min ? "Min" : "Max";
  return kind == Kind::Product ? "Mul" : "Add";
}

std::string fold(const Teams& teams, Kind kind, ElementType type,
                 absl::FunctionRef<std::string(const Position&)> term) {
  return teams.fold(value_type(type), plain_formula(step_of(kind), type), neutral(kind, type), term);
}

/// Room for one result for each row, dense and in the input's order.
TensorView row_results(TensorView input, const std::vector<bool>& folded) {
  if (is_real(input.element)) input.element = ElementType::Float32;
  Axes fastest_first = memory_order(input);
  std::ranges::reverse(fastest_first);
  int64_t stride = 1;
  for (const size_t axis : fastest_first) {
    if (folded[axis]) input.shape[axis] = 1;
    input.strides[axis] = stride;
    stride *= input.shape[axis];
  }
  return input;
}

/// Folds pieces of the rows into scratch memory, and makes `input` and `folded` describe what is left to
/// fold.
void shorten_rows(Recipe& recipe, Kind kind, TensorView& input, std::vector<bool>& folded) {
  const Rows whole = Rows::of(input, folded);
  const int64_t piece = whole.team_size() * kLongestShare;
  TensorView partial = row_results(input, folded);
  const size_t piece_axis = add_axis(partial, divide_up(whole.along.count(), piece), whole.rows.count());
  partial.operand = recipe.add_scratch(ops::size_of(partial.shape) * width_of(partial.element));

  Shape space = partial.shape;
  space.push_back(piece);
  Writer writer("reduce");
  const Teams teams(writer, {Walk(partial), Walk(space, {piece_axis + 1}), whole.lie_along});
  const std::string total = fold(teams, kind, input.element, [&](const Position& at) {
    const Index step = writer.let("step", at.coordinate(piece_axis) * piece + at.coordinate(piece_axis + 1));
    return writer.load(input, at.with(step, whole.along).provided(below(step, whole.along.count())),
                       neutral(kind, input.element))[0];
  });
  teams.for_leader([&] { writer.store(partial, teams.row(), {total}); });
  recipe.launches.push_back(writer.finish());
  input = std::move(partial);
  folded.push_back(true);
}

const ops::Reduction& reduction_of(const ir::Node& node) {
  return dynamic_cast<const ops::Reduction&>(node.op());
}

Recipe make_reduction(const ir::Node& node) {
  const Kind kind = reduction_of(node).kind();
  TensorView input = input_view(node, 0);
  const std::vector<Tensor> parameters = *ops::known_parameters(node);
  std::vector<bool> folded = reduction_of(node).reduced_axes(input.shape.size(), ir::Inputs(parameters)[1]);
  const TensorView result = result_view(node, folded);

  Recipe recipe;
  const Rows rows = Rows::of(input, folded);
  if (rows.along.count() > 2 * rows.team_size() * kLongestShare) shorten_rows(recipe, kind, input, folded);

  Writer writer("reduce");
  const Teams teams(writer, Rows::of(input, folded));
  std::string total =
      fold(teams, kind, input.element, [&](const Position& at) { return writer.load_one(input, at); });
  if (kind == Kind::Mean)
    total = text("quotient({}, {})", total, literal(static_cast<float>(rows.along.count())));
  teams.for_leader([&] { writer.store(result, teams.row(), {total}); });
  recipe.launches.push_back(writer.finish());
  return recipe;
}

bool is_reduction(const ir::Op& op) { return dynamic_cast<const ops::Reduction*>(&op) != nullptr; }

std::string reduction_refusal(const ir::Node& node) {
  const bool is_exact =
      is_integer(node.input(0)->type().element()) && reduction_of(node).kind() != Kind::Mean;
  const std::string reason = is_exact ? "" : real_refusal(node);
  return reason.empty() ? parameter_refusal(node) : reason;
}

Recipe make_search(const ir::Node& node) {
  const auto& op = dynamic_cast<const ops::ArgReduction&>(node.op());
  const TensorView input = input_view(node, 0);
  const std::vector<bool> folded = ops::axis_mask({op.axis}, input.shape.size());
  const std::string type = value_type(input.element);

  Writer writer("search");
  const Teams teams(writer, Rows::of(input, folded));
  // Every member starts from the first element, so a NaN wins only there, as in the reference kernel.
  const std::string best = writer.variable(type, "best", "0");
  const std::string place = writer.variable("u32", "place", "0");
  teams.for_all_members([&] { writer.line("{} = {};", best, writer.load_one(input, teams.row())); });
  const auto challenge = [&](const Values& rival) {
    writer.when(text("{0} {1} {2} || ({0} == {2} && {3} {4} {5})", rival[0], op.finds_greatest() ? '>' : '<',
                     best, rival[1], op.select_last_index ? '>' : '<', place),
                [&] {
                  writer.line("{} = {};", best, rival[0]);
                  writer.line("{} = {};", place, rival[1]);
                });
  };
  teams.for_share([&](const Position& at, const Index& step) {
    challenge({writer.load_one(input, at), to_string(step)});
  });
  teams.combine({{type, best}, {"u32", place}}, challenge);
  teams.for_leader([&] { writer.store(result_view(node, folded), teams.row(), {place}); });
  return {{writer.finish()}};
}

bool is_search(const ir::Op& op) { return dynamic_cast<const ops::ArgReduction*>(&op) != nullptr; }

}  // namespace

const Family kReduction{is_reduction, reduction_refusal,
                        [](const ir::Node& node) { return sole_candidate("reduce", node, make_reduction); }};

const Family kSearch{is_search, [](const ir::Node& node) { return type_refusal(node, is_arithmetic); },
                     [](const ir::Node& node) { return sole_candidate("search", node, make_search); }};

}  // namespace graphopt::gpu::codegen
