#include <utility>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/cast.h"
#include "ops/matmul/matmul.h"
#include "ops/registry.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"
#include "tensor/elements.h"

// Brings a Gemm into the forms that have fast kernels: float32 with a beta of 1, or else a MatMul.

namespace graphopt::passes {
namespace {

/// A factor of zero still multiplies, so that a NaN stays one.
Value* times_gemm_factor(Match& match, Value* value, float factor) {
  return factor == 1 ? value : match.add(ops::named("Mul"), {value, match.scalar_like(value, factor)});
}

/// Whether C provably leaves the product's shape alone. An Add would accept a larger one, which is an error.
bool has_fitting_c(const Node& gemm) {
  const Value* c = gemm.input(2);
  return c == nullptr || (c->type().has_rank() && ops::broadcasts_into(c->dims(), gemm.output()->dims()));
}

/// Whether C has one number for each row, which no GEMM kernel adds quickly.
bool has_c_by_row(const Node& gemm) {
  const ir::Dims& c = gemm.input(2)->dims();
  const ir::Dims& result = gemm.output()->dims();
  return c.size() == 2 && result.size() == 2 && c[0] != 1 && c[1] == 1 && result[1] != 1;
}

Proposal gemm_as_matmul(Match& match, const ops::Gemm& gemm) {
  const Node& node = match.root();
  if (!node.output()->type().has_rank()) return decline("the rank of an operand is unknown");
  if (!has_fitting_c(node)) return decline("C may not fit the product");
  const auto cast = [&](Value* value, ElementType to) {
    return value->type().element() == to ? value : match.add(ops::Cast(to), {value});
  };
  // Integers are multiplied exactly, and then scaled in float64.
  const ElementType type = node.output()->type().element();
  const bool is_scaled = is_integer(type) && (gemm.alpha != 1 || gemm.beta != 1);
  const ElementType wide = is_signed_integer(type) ? ElementType::Int64 : ElementType::UInt64;
  const ElementType of_product = is_scaled ? wide : type;
  const ElementType of_sum = is_scaled ? ElementType::Float64 : type;
  const auto factor = [&](size_t input, bool is_transposed) {
    Value* value = cast(node.input(input), of_product);
    return is_transposed ? match.add(ops::Transpose::of_matrices(2), {value}) : value;
  };
  Value* product = match.add(ops::MatMul(), {factor(0, gemm.transpose_a), factor(1, gemm.transpose_b)});
  Value* sum = times_gemm_factor(match, cast(product, of_sum), gemm.alpha);
  if (Value* c = node.input(2))
    sum = match.add(ops::named("Add"), {sum, times_gemm_factor(match, cast(c, of_sum), gemm.beta)});
  return cast(cast(sum, of_product), type);
}

Proposal simplify_gemm(Match& match, bool is_for_gpu) {
  const Node& node = match.root();
  ops::Gemm gemm = *node.op().as<ops::Gemm>();
  const ElementType type = node.output()->type().element();
  if (type == ElementType::Float64 || is_integer(type)) return gemm_as_matmul(match, gemm);
  // A GPU scales and adds any C in the same launch.
  if (type != ElementType::Float32 || node.input(2) == nullptr || is_for_gpu) return no_match();
  const bool adds_apart = has_c_by_row(node) && has_fitting_c(node);
  if (gemm.beta == 1 && !adds_apart) return no_match();
  Value* c = times_gemm_factor(match, node.input(2), std::exchange(gemm.beta, 1.0F));
  if (adds_apart) return match.add(ops::named("Add"), {match.add(gemm, {node.input(0), node.input(1)}), c});
  return match.add(gemm, {node.input(0), node.input(1), c});
}

}  // namespace

void lower_gemm(PassRun& run) {
  const bool is_for_gpu = run.backend.placement() != nullptr;
  apply_rules(run,
              {rule<ops::Gemm>("product", [=](Match& match) { return simplify_gemm(match, is_for_gpu); })});
}

}  // namespace graphopt::passes
