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

}  // namespace

Fields Attention::fields() {
  return {{"scale", scale},         {"zero_masked_rows", zero_masked_rows},
          {"stack", batch_},        {"queries", matrices_[0]},
          {"keys", matrices_[1]},   {"values", matrices_[2]},
          {"result", matrices_[3]}, {"shape", result_shape_}};
}

void Attention::set_addressing(const Addressing& addressing) {
  batch_ = addressing.batch;
  std::ranges::transform(addressing.operands, matrices_.begin(), &MatrixBatch::flattened);
  matrices_.back() = addressing.result.flattened();
  result_shape_ = addressing.result_shape;
}

std::optional<Attention::Addressing> Attention::addressing_of(const ir::Node& node) {
  const Attention& op = *node.op().as<Attention>();
  Addressing addressing{.batch = op.batch_, .result_shape = node.output()->type().shape()};
  if (op.is_in_place()) {
    for (size_t i = 0; i < kMask; ++i) addressing.operands[i] = MatrixBatch::from(op.matrices_[i]);
    addressing.result = MatrixBatch::from(op.matrices_.back());
    return addressing;
  }
  const auto has_matrices = [](const Value* value) {
    return value->type().rank() >= 2 && value->type().byte_size() > 0;
  };
  if (!std::ranges::all_of(node.inputs().first(kMask), has_matrices) || !has_matrices(node.output()))
    return std::nullopt;
  addressing.batch.assign(addressing.result_shape.begin(), addressing.result_shape.end() - 2);
  for (size_t i = 0; i < kMask; ++i)
    addressing.operands[i] = *ElementMap(node.input(i)->type().shape()).matrices(addressing.batch);
  addressing.result = *ElementMap(addressing.result_shape).matrices(addressing.batch);
  const auto& [queries, keys, values] = addressing.operands;
  const bool fits = queries.rows == addressing.result.rows && keys.columns == values.rows;
  return fits ? std::optional(std::move(addressing)) : std::nullopt;
}

void Attention::infer(Inference& inference) const {
  is_in_place() ? inference.set_dims(ir::to_dims(result_shape_)) : CompositeOp::infer(inference);
}

Value* Attention::decompose(Builder& build, const ir::Values& inputs) const {
  const auto offsets = [&](size_t i) { return offsets_of(build, MatrixBatch::from(matrices_[i]), batch_); };
  const auto operand = [&](size_t i) {
    return is_in_place() ? build.add(Gather(), {as_list(build, inputs[i]), offsets(i)}) : inputs[i];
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
  if (!is_in_place()) return result;

  Value* elements = as_list(build, result);
  Value* moved = build.add(named("ScatterElements"), {elements, as_list(build, offsets(3)), elements});
  return build.add(Reshape(), {moved, build.list(result_shape_)});
}

void add_attention_ops(Registry& registry) { registry.add<Attention>(); }

}  // namespace graphopt::ops
