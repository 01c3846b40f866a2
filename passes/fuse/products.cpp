#include <array>
#include <cfloat>
#include <cmath>

#include "ir/fused.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "passes/constants.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/fusion.h"
#include "passes/rewrite.h"
#include "tensor/elements.h"

// Passes that take a Transpose or a scale into a matrix product.

namespace graphopt::passes {
namespace {

/// Lets each factor read past a Transpose of its last two axes, and flips its flag.
template <class Product>
Proposal with_flags(Match& match, Product product) {
  Values inputs = ir::to_values(main_inputs(match.root()));
  Proposal outcome = no_match();
  bool has_changed = false;
  for (const size_t i : {0, 1}) {
    const Node* node = Match::producer<ops::Transpose>(inputs[i]);
    const size_t rank = inputs[i]->type().rank();
    if (node == nullptr || rank < 2) continue;
    if (node->op().as<ops::Transpose>()->order(rank) != ops::Transpose::of_matrices(rank).order(rank)) {
      outcome = decline("the Transpose does not swap the last two axes alone");
    } else if (!inputs[i]->is_read_once()) {
      outcome = decline("the Transpose has another reader");
    } else {
      inputs[i] = match.absorb(inputs[i])->input(0);
      bool& flag = i == 0 ? product.transpose_a : product.transpose_b;
      flag = !flag;
      has_changed = true;
    }
  }
  return has_changed ? with_main(match, product, std::move(inputs)) : outcome;
}

Proposal gemm_of_transpose(Match& match) {
  const auto* gemm = main_op(match.root().op()).as<ops::Gemm>();
  return gemm != nullptr ? with_flags(match, *gemm) : no_match();
}

Proposal matmul_of_transpose(Match& match) {
  return main_op(match.root().op()).is<ops::MatMul>() ? with_flags(match, ops::TransposedMatMul())
                                                      : no_match();
}

bool is_own_constant(const Value* value) { return value->constant() && value->is_read_once(); }

/// Null if an element would not be finite.
Value* scaled_constant(Match& match, const Value* constant, double factor) {
  const Tensor given = constant->constant()->tensor();
  std::vector<double> elements = read_elements<double>(given);
  const double largest = given.type() == ElementType::Float32 ? FLT_MAX : DBL_MAX;
  for (double& element : elements) {
    element *= factor;
    if (!(std::abs(element) <= largest)) return nullptr;
  }
  return match.constant(make_tensor(given.type(), given.shape(), elements));
}

/// factor * (left * right + bias). Without weights of its own to take the factor, it must have no bias.
Proposal scaled_product(Match& match, Value* left, Value* right, const Value* bias, double factor) {
  if (bit_width(left->type().element()) < 32) return decline("a 16-bit product might overflow");
  if (!std::isnormal(static_cast<float>(factor))) return decline("the factor is zero or extreme");
  if (match.exactness() == ir::Exactness::Full) return decline_inexact();
  const ir::OpPtr matmul = ir::share(ops::MatMul());
  const auto followed_by = [&](const auto& step, Value* weights, Value* operand) {
    const std::array<Value*, 2> inputs{nullptr, operand};
    return Fusion(matmul, {left, weights}).then(ir::share(step), inputs, 0).add_to(match).output();
  };
  if (!is_own_constant(right)) {
    return bias == nullptr ? followed_by(ops::Mul(), right, match.scalar_like(left, factor))
                           : decline("the weights are not its own constant");
  }
  Value* weights = scaled_constant(match, right, factor);
  Value* shift = bias != nullptr ? scaled_constant(match, bias, factor) : nullptr;
  if (weights == nullptr || (bias != nullptr && shift == nullptr))
    return decline("the weights would not be finite");
  return shift != nullptr ? followed_by(ops::Add(), weights, shift) : match.add(matmul, {left, weights});
}

Proposal scale_after(Match& match) {
  const auto scaling = scaling_in(&match.root());
  const Node* head = scaling ? match.absorb(scaling->scaled) : nullptr;
  if (head == nullptr || !main_op(head->op()).is<ops::MatMul>()) return no_match();
  const Value* bias = nullptr;
  if (const auto epilogue = epilogue_of(head->op()); !epilogue.empty()) {
    if (epilogue.size() > 1 || !epilogue[0].op->is<ops::Add>()) return no_match();
    bias = head->input(epilogue[0].first_input + 1 - epilogue[0].running_input);
    if (!bias->constant()) return decline("the bias is not a constant");
  }
  return scaled_product(match, head->input(0), head->input(1), bias, scaling->factor);
}

Proposal scale_before(Match& match) {
  std::array factors{match.root().input(0), match.root().input(1)};
  std::optional<double> total;
  for (Value*& factor : factors) {
    const auto scaling = scaling_in(factor->producer());
    if (!scaling || !factor->is_read_once()) continue;
    match.absorb(std::exchange(factor, scaling->scaled));
    total = total.value_or(1) * scaling->factor;
  }
  return total ? scaled_product(match, factors[0], factors[1], nullptr, *total) : no_match();
}

}  // namespace

void fuse_gemm_transpose(PassRun& run) {
  apply_rules(run, {rule<ops::Gemm, ir::Fused>("factor", gemm_of_transpose)});
}

void fuse_matmul_transpose(PassRun& run) {
  apply_rules(run, {rule<ops::MatMul, ir::Fused>("factor", matmul_of_transpose)});
}

void fuse_matmul_scale(PassRun& run) {
  apply_rules(run,
              {rule<ops::Mul, ops::Div>("after", scale_after), rule<ops::MatMul>("before", scale_before)});
}

}  // namespace graphopt::passes
