#include "ops/attention/attention.h"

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

/// The offset of each element, as [stack..., rows, columns].
Value* offsets_of(Builder& build, const MatrixStack& matrices, Shape stack) {
  const auto multiples = [&](const Shape& shape, int64_t step) {
    Ints offsets = first_integers(shape[0]);
    for (int64_t& offset : offsets) offset *= step;
    return build.constant(make_tensor(ElementType::Int64, shape, offsets));
  };
  stack.insert(stack.end(), {1, 1});
  Value* rows = build.add(Add(), {build.constant(make_list(matrices.offsets).reshaped(stack)),
                                  multiples({matrices.rows, 1}, matrices.row_step)});
  return build.add(Add(), {rows, multiples({matrices.columns}, matrices.column_step)});
}

}  // namespace

Fields Attention::fields() {
  return {{"scale", scale},       {"zero_masked_rows", zero_masked_rows},
          {"stack", stack_},      {"queries", places_[0]},
          {"keys", places_[1]},   {"values", places_[2]},
          {"result", places_[3]}, {"shape", result_shape_}};
}

void Attention::place(const Placement& placement) {
  stack_ = placement.stack;
  std::ranges::transform(placement.operands, places_.begin(), &MatrixStack::flattened);
  places_.back() = placement.result.flattened();
  result_shape_ = placement.result_shape;
}

std::optional<Attention::Placement> Attention::placement_of(const ir::Node& node) {
  const Attention& op = *node.op().as<Attention>();
  Placement placement{.stack = op.stack_, .result_shape = node.output()->type().shape()};
  if (op.is_placed()) {
    for (size_t i = 0; i < kMask; ++i) placement.operands[i] = MatrixStack::from(op.places_[i]);
    placement.result = MatrixStack::from(op.places_.back());
    return placement;
  }
  const auto has_matrices = [](const Value* value) {
    return value->type().rank() >= 2 && value->type().byte_size() > 0;
  };
  if (!std::ranges::all_of(node.inputs().first(kMask), has_matrices) || !has_matrices(node.output()))
    return std::nullopt;
  placement.stack.assign(placement.result_shape.begin(), placement.result_shape.end() - 2);
  for (size_t i = 0; i < kMask; ++i)
    placement.operands[i] = *ElementMap(node.input(i)->type().shape()).matrices(placement.stack);
  placement.result = *ElementMap(placement.result_shape).matrices(placement.stack);
  const auto& [queries, keys, values] = placement.operands;
  const bool fits = queries.rows == placement.result.rows && keys.columns == values.rows;
  return fits ? std::optional(std::move(placement)) : std::nullopt;
}

void Attention::infer(Inference& inference) const {
  is_placed() ? inference.set_dims(ir::to_dims(result_shape_)) : Compound::infer(inference);
}

Value* Attention::decompose(Builder& build, const ir::Values& inputs) const {
  const auto offsets = [&](size_t i) { return offsets_of(build, MatrixStack::from(places_[i]), stack_); };
  const auto operand = [&](size_t i) {
    return is_placed() ? build.add(Gather(), {as_list(build, inputs[i]), offsets(i)}) : inputs[i];
  };
  Value* scores = build.add(MatMul(), {operand(0), operand(1)});
  if (scale != 1) scores = build.add(Mul(), {scores, build.scalar_like(scores, scale)});
  if (inputs[kVisible] != nullptr) {
    Value* zero = build.scalar_like(scores, 0);
    scores = build.add(Where(), {build.add(Equal(), {inputs[kVisible], zero}), zero, scores});
  }
  if (inputs[kMask] != nullptr) scores = build.add(Add(), {scores, inputs[kMask]});
  Value* weights = build.add(Softmax(), {scores});
  if (zero_masked_rows)
    weights = build.add(Where(), {build.add(IsNaN(), {weights}), build.scalar_like(weights, 0), weights});
  Value* result = build.add(MatMul(), {weights, operand(2)});
  if (!is_placed()) return result;

  Value* elements = as_list(build, result);
  Value* moved = build.add(named("ScatterElements"), {elements, as_list(build, offsets(3)), elements});
  return build.add(Reshape(), {moved, build.list(result_shape_)});
}

void add_attention_ops(Registry& registry) { registry.add<Attention>(); }

}  // namespace graphopt::ops
