#include <array>
#include <cfloat>
#include <cmath>

#include "ir/fused.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "passes/common/constants.h"
#include "passes/common/fusion.h"
#include "passes/common/gemm_transposes.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"
#include "tensor/elements.h"

// Passes that fold a Transpose or a scale into Gemm or MatMul.

namespace graphopt::passes {
namespace {

Proposal gemm_of_transpose(Match& match) {
  const auto* gemm = main_op(match.root().op()).as<ops::Gemm>();
  return gemm != nullptr ? absorb_transposes(match, *gemm) : no_match();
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

/// factor * (a * b + bias). The factor goes into constant weights, or else into an epilogue if there is no
/// bias.
Proposal scaled_matmul(Match& match, Value* a, Value* b, const Value* bias, double factor) {
  if (bit_width(a->type().element()) < 32) return decline("a 16-bit product might overflow");
  if (!std::isnormal(static_cast<float>(factor))) return decline("the factor is zero or extreme");
  if (match.exactness() == ir::Exactness::Full) return decline_inexact();
  const ir::OpPtr matmul = ir::share(ops::MatMul());
  const auto followed_by = [&](const auto& step, Value* weights, Value* operand) {
    const std::array<Value*, 2> inputs{nullptr, operand};
    return Fusion(matmul, {a, weights}).then(ir::share(step), inputs, 0).add_to(match).output();
  };
  if (!is_own_constant(b)) {
    return bias == nullptr ? followed_by(ops::Mul(), b, match.scalar_like(a, factor))
                           : decline("the weights are not its own constant");
  }
  Value* weights = scaled_constant(match, b, factor);
  Value* shift = bias != nullptr ? scaled_constant(match, bias, factor) : nullptr;
  if (weights == nullptr || (bias != nullptr && shift == nullptr))
    return decline("the weights would not be finite");
  return shift != nullptr ? followed_by(ops::Add(), weights, shift) : match.add(matmul, {a, weights});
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
  return scaled_matmul(match, head->input(0), head->input(1), bias, scaling->factor);
}

Proposal scale_before(Match& match) {
  std::array operands{match.root().input(0), match.root().input(1)};
  std::optional<double> total;
  for (Value*& operand : operands) {
    const auto scaling = scaling_in(operand->producer());
    if (!scaling || !operand->is_read_once()) continue;
    match.absorb(std::exchange(operand, scaling->scaled));
    total = total.value_or(1) * scaling->factor;
  }
  return total ? scaled_matmul(match, operands[0], operands[1], nullptr, *total) : no_match();
}

}  // namespace

void fuse_gemm_transpose(PassRun& run) {
  apply_rules(run, {rule<ops::Gemm, ir::Fused>("factor", gemm_of_transpose)});
}

void fuse_matmul_scale(PassRun& run) {
  apply_rules(run,
              {rule<ops::Mul, ops::Div>("after", scale_after), rule<ops::MatMul>("before", scale_before)});
}

}  // namespace graphopt::passes
