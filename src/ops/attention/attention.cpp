#include "ops/attention/attention.h"

#include <cmath>

#include "ops/attention/cache.h"
#include "ops/attention/rotation.h"
#include "ops/common/axes.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/matmul/matmul.h"
#include "ops/normalization/normalization.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"

namespace graphopt::ops {
namespace {

using ir::Builder;
using ir::Value;

Value* as_list(Builder& build, Value* tensor) { return build.add(Reshape(), {tensor, build.list({-1})}); }

/// The offset of each element, as [batch..., rows, columns].
Value* offsets_of(Builder& build, const MatrixBatch& matrices, Shape batch) {
  const auto multiples = [&](const Shape& shape, int64_t step) {
    Ints offsets = first_integers(shape[0]);
    for (int64_t& offset : offsets) offset *= step;
    return build.constant(make_tensor(ElementType::Int64, shape, offsets));
  };
  batch.insert(batch.end(), {1, 1});
  Value* rows = build.add(Add(), {build.constant(make_list(matrices.offsets).reshaped(batch)),
                                  multiples({matrices.rows, 1}, matrices.row_step)});
  return build.add(Add(), {rows, multiples({matrices.columns}, matrices.column_step)});
}

/// Copies out a view. The offsets are added up from one list for each loop.
Value* gather_view(Builder& build, Value* source, const Ints& flat) {
  if (!source->type().is_static())
    fail(ErrorCode::Unsupported, "Attention's views decompose only with static sizes");
  const StridedView view = StridedView::from(flat, source->type().rank());
  const Ints strides = strides_of(source->type().shape());
  Value* offsets =
      build.constant(make_list({offset_of({view.origin().begin(), view.origin().end()}, strides)}));
  for (const StridedView::Axis& loops : view.axes()) {
    for (const StridedView::Loop& loop : loops) {
      Ints steps = first_integers(loop.extent(source->dims()).value());
      for (int64_t& step : steps) step *= loop.step * strides[loop.axis];
      offsets = build.add(Add(), {build.add(Reshape(), {offsets, build.list({-1, 1})}), build.list(steps)});
    }
  }
  offsets = build.add(Reshape(), {offsets, build.list(*static_values(view.dims(source->dims())))});
  return build.add(Gather(), {as_list(build, source), offsets});
}

bool are_matrices(const std::array<Dims, 3>& operands) {
  return std::ranges::all_of(operands, [](const Dims& dims) { return dims.size() >= 2; });
}

Dims matrix_product_dims(const Dims& a, const Dims& b) {
  Dims dims = broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  dims.insert(dims.end(), {a.rbegin()[1], b.back()});
  return dims;
}

/// With the masks added.
Dims score_dims(const std::array<Dims, 3>& operands, ir::Facts inputs) {
  Dims dims = matrix_product_dims(operands[0], operands[1]);
  for (const ir::Fact* mask : inputs.subspan(Attention::kMask)) {
    if (mask != nullptr) dims = broadcast(dims, mask->type.dims());
  }
  return dims;
}

/// Whether a mask provably adds queries or keys.
bool is_widened_by_mask(const std::array<Dims, 3>& operands, const Dims& scores) {
  return operands[0].rbegin()[1].differs_from(scores.rbegin()[1]) ||
         operands[1].back().differs_from(scores.back());
}

bool has_empty_input(ir::Facts inputs) {
  return std::ranges::any_of(
      inputs, [](const ir::Fact* input) { return input != nullptr && input->type.is_empty(); });
}

Value* size_along(Builder& build, Value* x, int64_t axis) {
  return build.add(Gather(), {build.add(named("Shape"), {x}),
                              build.constant(make_scalar(ElementType::Int64, static_cast<double>(axis)))});
}

/// Replaces the positions of a causal op by masks, and by zeros for the values that it would not read.
void mask_positions(Builder& build, const Attention& op, ir::Values& inputs) {
  const auto number = [&](int64_t value) {
    return build.constant(make_tensor(ElementType::Int64, {}, Ints{value}));
  };
  const auto count_up = [&](Value* end) { return build.add(named("Range"), {number(0), end, number(1)}); };
  const auto as_column = [&](Value* list) { return build.add(Unsqueeze(), {list, build.list({1})}); };
  const auto where = [&](Value* condition, Value* x, double absent, double otherwise) {
    return build.add(Where(), {condition, x != nullptr ? x : build.scalar_like(inputs[0], absent),
                               build.scalar_like(inputs[0], otherwise)});
  };
  Value* starts = std::exchange(inputs[Attention::kStarts], nullptr);
  starts = starts != nullptr
               ? build.add(named("Cast", {{"to", static_cast<int64_t>(ElementType::Int64)}}), {starts})
               : number(0);
  Value* queries = size_along(build, inputs[0], -2);
  Value* keys = count_up(size_along(build, inputs[1], -1));
  Value* distances = build.add(Sub(), {build.add(Add(), {starts, as_column(count_up(queries))}), keys});
  Value* is_seen = build.add(named("GreaterOrEqual"), {distances, number(0)});
  if (op.window > 0)
    is_seen = build.add(named("And"), {is_seen, build.add(named("Less"), {distances, number(op.window)})});
  inputs[Attention::kMask] = where(is_seen, inputs[Attention::kMask], 0, -INFINITY);
  inputs[Attention::kVisible] = where(is_seen, inputs[Attention::kVisible], 1, 0);
  inputs[2] = where(build.add(named("Less"), {as_column(keys), build.add(Add(), {starts, queries})}),
                    inputs[2], 0, 0);
}

/// A sink takes a share of the weights.
Value* softmax_beside(Builder& build, Value* scores, Value* sinks) {
  if (sinks == nullptr) return build.add(Softmax(), {scores});
  Value* peak = build.add(named("Max"), {build.add(named("ReduceMax"), {scores, build.list({-1})}), sinks});
  const auto weight_of = [&](Value* x) { return build.add(named("Exp"), {build.add(Sub(), {x, peak})}); };
  Value* weights = weight_of(scores);
  Value* total = build.add(named("ReduceSum"), {weights, build.list({-1})});
  return build.add(named("Div"), {weights, build.add(Add(), {total, weight_of(sinks)})});
}

}  // namespace

Fields Attention::fields() {
  return {{"scale", scale},
          {"softcap", softcap},
          {"causal", causal},
          {"window", window},
          {"zero_masked_rows", zero_masked_rows},
          {"stack", batch_},
          {"queries", matrices_[0]},
          {"keys", matrices_[1]},
          {"values", matrices_[2]},
          {"result", matrices_[3]},
          {"shape", result_shape_},
          {"query_view", operand_views_[0]},
          {"key_view", operand_views_[1]},
          {"value_view", operand_views_[2]},
          {"result_view", result_view_}};
}

void Attention::set_addressing(const Addressing& addressing) {
  batch_ = addressing.batch;
  std::ranges::transform(addressing.operands, matrices_.begin(), &MatrixBatch::flattened);
  matrices_.back() = addressing.result.flattened();
  result_shape_ = addressing.result_shape;
  operand_views_ = {};
  result_view_.clear();
}

StridedView Attention::operand_view(size_t operand, const Dims& input) const {
  const Ints& flat = operand_views_[operand];
  return flat.empty() ? StridedView(input) : StridedView::from(flat, input.size());
}

std::array<Dims, 3> Attention::operand_dims(ir::Facts inputs) const {
  const auto dims_of = [&](size_t i) {
    const Dims& input = inputs[i]->type.dims();
    return operand_views_[i].empty() ? input : operand_view(i, input).dims(input);
  };
  return {dims_of(0), dims_of(1), dims_of(2)};
}

bool Attention::may_have_geometry(ir::Facts inputs) const {
  const std::array<Dims, 3> operands = operand_dims(inputs);
  return !is_in_place() && !has_empty_input(inputs) && are_matrices(operands) &&
         !is_widened_by_mask(operands, score_dims(operands, inputs));
}

std::optional<Attention::Geometry> Attention::geometry(ir::Facts inputs) const {
  Geometry geometry;
  const auto found = [](StridedMatrices& place, std::optional<StridedMatrices> matrices) {
    if (!matrices) return false;
    place = *std::move(matrices);
    return true;
  };
  if (is_in_place()) {
    geometry.batch.assign(batch_.begin(), batch_.end());
    for (size_t i = 0; i < matrices_.size(); ++i) {
      if (!found(i < kMask ? geometry.operands[i] : geometry.result,
                 StridedMatrices::listed_in(matrices_[i], batch_)))
        return std::nullopt;
    }
    return geometry;
  }

  const std::array<Dims, 3> operands = operand_dims(inputs);
  if (has_empty_input(inputs) || !are_matrices(operands)) return std::nullopt;
  const Dims scores = score_dims(operands, inputs);
  if (is_widened_by_mask(operands, scores)) return std::nullopt;
  const Dims result = matrix_product_dims(scores, operands[2]);
  for (size_t axis = 0; axis + 2 < result.size(); ++axis) geometry.batch.push_back(result[axis].value());
  for (size_t i = 0; i < kMask; ++i) {
    const Dims& input = inputs[i]->type.dims();
    if (!found(geometry.operands[i], StridedMatrices::in(operand_view(i, input), input, geometry.batch)))
      return std::nullopt;
  }
  const StridedView output =
      has_result_view() ? StridedView::from(result_view_, result.size()) : StridedView(result);
  if (!found(geometry.result, StridedMatrices::stored_as(output, result))) return std::nullopt;
  return geometry;
}

std::optional<Attention::Addressing> Attention::addressing_of(const ir::Node& node) {
  const auto geometry = node.op().as<Attention>()->geometry(node.input_facts());
  if (!geometry) return std::nullopt;
  const int64_t count = size_of(geometry->batch);
  const auto& [queries, keys, values] = geometry->operands;
  return Addressing{{geometry->batch.begin(), geometry->batch.end()},
                    {queries.tabulated(count), keys.tabulated(count), values.tabulated(count)},
                    geometry->result.tabulated(count),
                    node.output()->type().shape()};
}

void Attention::infer(Inference& inference) const {
  if (window < 0 || (!causal && (window > 0 || inference.has(kStarts))))
    inference.reject("only causal attention has positions and a window");
  for (const size_t input : {kStarts, kSinks}) {
    if (inference.has(input) &&
        (inference.rank(input) < 2 || inference.dims(input).back() * inference.dims(input).rbegin()[1] != 1))
      inference.reject("its positions and sinks must be one number for each matrix");
  }
  if (is_in_place()) return inference.set_dims(ir::to_dims(result_shape_));
  const std::array<Dims, 3> operands = operand_dims(inference.inputs());
  if (!are_matrices(operands)) return CompositeOp::infer(inference);
  const auto& [queries, keys, values] = operands;
  inference.unify(queries.back(), keys.rbegin()[1], "the lengths of a query and of a key");
  const Dims scores = score_dims(operands, inference.inputs());
  ir::check_dims(scores);
  inference.unify(scores.back(), values.rbegin()[1], "the numbers of keys and of values");
  const Dims result = matrix_product_dims(scores, values);
  inference.set_dims(has_result_view() ? StridedView::from(result_view_, result.size()).dims(result)
                                       : result);
}

Value* Attention::with_dense_masks(Builder& build, ir::Values inputs) const {
  inputs.resize(kSinks + 1);
  mask_positions(build, *this, inputs);
  Attention plain = *this;
  plain.causal = false;
  plain.window = 0;
  return build.add(std::move(plain), std::move(inputs));
}

Value* Attention::decompose(Builder& build, const ir::Values& given) const {
  const auto offsets = [&](size_t i) { return offsets_of(build, MatrixBatch::from(matrices_[i]), batch_); };
  const auto operand = [&](size_t i) {
    if (is_in_place()) return build.add(Gather(), {as_list(build, given[i]), offsets(i)});
    return operand_views_[i].empty() ? given[i] : gather_view(build, given[i], operand_views_[i]);
  };
  ir::Values inputs = given;
  for (size_t i = 0; i < kMask; ++i) inputs[i] = operand(i);
  if (causal) mask_positions(build, *this, inputs);
  Value* scores = build.add(MatMul(), {inputs[0], inputs[1]});
  if (scale != 1) scores = build.add(Mul(), {scores, build.scalar_like(scores, scale)});
  if (softcap != 0) {
    Value* cap = build.scalar_like(scores, softcap);
    scores = build.add(Mul(), {build.add(named("Tanh"), {build.add(named("Div"), {scores, cap})}), cap});
  }
  if (inputs[kVisible] != nullptr) {
    Value* zero = build.scalar_like(scores, 0);
    scores = build.add(Where(), {build.add(Equal(), {inputs[kVisible], zero}), zero, scores});
  }
  if (inputs[kMask] != nullptr) scores = build.add(Add(), {scores, inputs[kMask]});
  Value* weights = softmax_beside(build, scores, inputs[kSinks]);
  if (zero_masked_rows)
    weights = build.add(Where(), {build.add(IsNaN(), {weights}), build.scalar_like(weights, 0), weights});
  Value* result = build.add(MatMul(), {weights, inputs[2]});
  if (!is_in_place()) return has_result_view() ? gather_view(build, result, result_view_) : result;

  Value* elements = as_list(build, result);
  Value* moved = build.add(named("ScatterElements"), {elements, as_list(build, offsets(3)), elements});
  return build.add(Reshape(), {moved, build.list(result_shape_)});
}

void add_attention_ops(Registry& registry) { registry.add<Attention, Rotate, UpdateCache>(); }

}  // namespace graphopt::ops
