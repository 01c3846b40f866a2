#include <algorithm>
#include <array>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/data_movement/indexing.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "ops/registry.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"
#include "tensor/elements.h"

// Products with a constant matrix that algebra makes cheaper.

namespace graphopt::passes {
namespace {

bool is_constant_matrix(const Value* value) {
  return value->constant() && value->type().rank() == 2 && value->type().element() == ElementType::Float32 &&
         !value->type().is_empty();
}

bool is_all_finite(const Tensor& tensor) {
  return std::ranges::all_of(std::span(tensor.data<float>(), tensor.size()),
                             [](float number) { return std::isfinite(number); });
}

/// x * weights + bias, with constants.
struct LinearLayer {
  Value* x;
  const Value* weights;
  bool is_transposed;
  const Value* bias;  ///< May be null.

  static std::optional<LinearLayer> of(const Node& node) {
    const ops::Gemm gemm = ops::gemm_attributes(node.op());
    if (!is_constant_matrix(node.input(1)) || gemm.transpose_a || gemm.alpha != 1 || gemm.beta != 1)
      return std::nullopt;
    return LinearLayer{node.input(0), node.input(1), gemm.transpose_b, nullptr}.with_bias(node.input(2));
  }

  std::optional<LinearLayer> with_bias(const Value* row) const {
    if (row != nullptr && (bias != nullptr || !row->constant() || row->dims() != ir::Dims{columns()}))
      return std::nullopt;
    return LinearLayer{x, weights, is_transposed, row};
  }

  int64_t rows() const { return weights->dims()[is_transposed ? 1 : 0].value(); }
  int64_t columns() const { return weights->dims()[is_transposed ? 0 : 1].value(); }

  Tensor matrix() const {
    const Tensor stored = weights->constant()->tensor();
    return is_transposed ? ir::evaluate(ops::Transpose(), std::array{stored}, 1)[0] : stored;
  }
};

std::optional<LinearLayer> absorb_linear_layer(Match& match, const Value* result) {
  if (const Node* node = match.absorb<ops::MatMul, ops::Gemm>(result)) return LinearLayer::of(*node);
  const Node* sum = match.absorb<ops::Add>(result);
  if (sum == nullptr) return std::nullopt;
  const auto [product, bias] = match.operands(*sum);
  const Node* node = match.absorb<ops::MatMul>(product);
  const auto layer = node != nullptr ? LinearLayer::of(*node) : std::nullopt;
  return layer ? layer->with_bias(bias) : std::nullopt;
}

Proposal merge_layers(Match& match) {
  constexpr double kMostMultiplyAdds = 1 << 26;  // The reference kernel does them during the load.
  const auto second = LinearLayer::of(match.root());
  const auto first = second ? absorb_linear_layer(match, second->x) : std::nullopt;
  if (!first) return no_match();
  const auto size = [](int64_t extent) { return static_cast<double>(extent); };
  const double merged = size(first->rows()) * size(second->columns());
  if (merged >= size(first->columns()) * size(first->rows() + second->columns()))
    return decline("two small products are cheaper");
  if (merged * size(first->columns()) > kMostMultiplyAdds)
    return decline("multiplying the weights would slow the load");
  if (match.exactness() != ir::Exactness::None) return decline_inexact();

  const Tensor after = second->matrix();
  const Tensor weights = ir::evaluate(ops::MatMul(), std::array{first->matrix(), after}, 1)[0];
  if (!is_all_finite(weights)) return decline("the merged weights are not finite");
  Value* result = match.add(ops::MatMul(), {first->x, match.constant(weights)});
  Tensor bias = second->bias != nullptr ? second->bias->constant()->tensor() : Tensor();
  if (first->bias != nullptr) {
    const Tensor carried =
        ir::evaluate(ops::MatMul(), std::array{first->bias->constant()->tensor(), after}, 1)[0];
    bias = bias ? ir::evaluate(ops::Add(), std::array{bias, carried}, 1)[0] : carried;
  }
  return bias ? match.add(ops::Add(), {result, match.constant(bias)}) : result;
}

/// An index outside the depth gives a row of zeros, which the table gets as its last.
Proposal look_up_rows(Match& match) {
  const Node& root = match.root();
  const Node* one_hot = match.absorb<ops::OneHot>(root.input(0));
  if (one_hot == nullptr || !is_constant_matrix(root.input(1)) || !one_hot->output()->type().has_rank())
    return no_match();
  const size_t rank = one_hot->output()->type().rank();
  const int64_t depth = root.input(1)->dims()[0].value();
  if (ops::resolve_axis(one_hot->op().as<ops::OneHot>()->axis, rank) != rank - 1 ||
      one_hot->output()->dims().back() != depth)
    return no_match();
  const Value* values = one_hot->input(2);
  if (!values->constant() || read_elements<double>(values->constant()->tensor()) != std::vector<double>{0, 1})
    return decline("its values are not 0 and 1");
  const Tensor weights = root.input(1)->constant()->tensor();
  if (!is_all_finite(weights)) return decline("zero times a weight is not zero");

  const Tensor zeros(weights.type(), {1, weights.shape()[1]});
  Value* table =
      match.constant(ir::evaluate(*ops::named("Concat", {{"axis", 0}}), std::array{weights, zeros}, 1)[0]);
  Value* index =
      match.add(ops::named("Cast", {{"to", static_cast<int64_t>(ElementType::Int64)}}), {one_hot->input(0)});
  const auto number = [&](int64_t value) { return match.scalar_like(index, static_cast<double>(value)); };
  // Below the range, an index ends as -1.
  Value* within = match.add(ops::named("Clip"), {index, number(-depth - 1), number(depth)});
  Value* from_start =
      match.add(ops::named("Where"), {match.add(ops::named("Less"), {within, number(0)}),
                                      match.add(ops::Add(), {within, number(depth)}), within});
  return match.add(ops::named("Gather"), {table, from_start});
}

}  // namespace

void fuse_linear_layers(PassRun& run) {
  apply_rules(run, {rule<ops::MatMul, ops::Gemm>("two layers", merge_layers),
                    rule<ops::MatMul>("one-hot", look_up_rows)});
}

}  // namespace graphopt::passes
