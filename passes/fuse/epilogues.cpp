#include <algorithm>

#include "ir/fused.h"
#include "ops/conv/conv.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "ops/quantization/block_weights.h"
#include "passes/common/constants.h"
#include "passes/common/fusion.h"
#include "passes/fuse/fuse.h"

// Passes that append the root to its producer's epilogue. Any elementwise step would be correct there, so the
// passes differ only in the producers that they accept. What the backend cannot run is unfused later.

namespace graphopt::passes {
namespace {

/// Whether a producer, with the epilogue that it has so far, takes one more step.
using HeadTest = bool (*)(const ir::Op& op);

size_t sums_in(const ir::Op& op) {
  return std::ranges::count_if(epilogue_of(op),
                               [](const ir::EpilogueStep& step) { return step.op->is<ops::Add>(); });
}

/// Any function of one real number serves as an activation.
bool can_activate(const ir::Op& op) {
  const auto& inputs = op.signature().inputs;
  return op.traits().activation || (ops::as_formula_op(op) != nullptr && inputs.size() == 1 &&
                                    op.result_type(0, ElementType::Float32) == ElementType::Float32);
}

bool has_activation(const ir::Op& op) {
  return std::ranges::any_of(epilogue_of(op),
                             [](const ir::EpilogueStep& step) { return can_activate(*step.op); });
}

/// MatMul, with at most a scale.
bool is_bare_matmul(const ir::Op& op) {
  return main_op(op).is<ops::MatMul, ops::MatMulNBits>() && sums_in(op) == 0 && !has_activation(op);
}

/// Gemm, or MatMul with a bias.
bool is_linear_layer(const ir::Op& op) {
  return main_op(op).is<ops::Gemm>() || (main_op(op).is<ops::MatMul, ops::MatMulNBits>() && sums_in(op) > 0);
}

Rule activation_after(HeadTest is_head) {
  return rule("activation", [is_head](Match& match) -> Proposal {
    const Node* head = can_activate(match.root().op()) ? match.absorb(match.root().input(0)) : nullptr;
    if (head == nullptr || !is_head(head->op())) return no_match();
    if (match.root().op().is<ops::PRelu>() && !fits_into(match.root().input(1), head->output()))
      return decline("the slopes may widen the result");
    if (std::ranges::count(match.root().inputs(), head->output()) > 1)
      return decline("the result is read twice");
    return append_root(match, *head);
  });
}

enum class TermShape : uint8_t { SameShape, Broadcast };

Rule sum_after(HeadTest is_head, TermShape allowed) {
  return rule<ops::Add>("sum", [is_head, allowed](Match& match) -> Proposal {
    const auto [result, term] = match.operands(match.root());
    const Node* head = match.absorb(result);
    if (head == nullptr || !is_head(head->op())) return no_match();
    if (result == term) return decline("the result is read twice");
    if (!result->type().has_rank() || !fits_into(term, result)) {
      return decline("the sum may be wider than {}'s result", main_op(head->op()).name());
    }
    if (allowed == TermShape::SameShape && term->dims() != result->dims())
      return decline("the residual is broadcast");
    return append_root(match, *head);
  });
}

}  // namespace

void fuse_conv_activation(PassRun& run) {
  apply_rules(run, {activation_after([](const ir::Op& op) { return op.is<ops::Conv>(); })});
}

void fuse_conv_residual(PassRun& run) {
  const HeadTest lacks_residual = [](const ir::Op& op) {
    return main_op(op).is<ops::Conv>() && sums_in(op) == 0;
  };
  const HeadTest ends_in_residual = [](const ir::Op& op) {
    return main_op(op).is<ops::Conv>() && sums_in(op) > 0 && epilogue_of(op).back().op->is<ops::Add>();
  };
  apply_rules(run, {sum_after(lacks_residual, TermShape::SameShape), activation_after(ends_in_residual)});
}

void fuse_matmul_add(PassRun& run) { apply_rules(run, {sum_after(is_bare_matmul, TermShape::Broadcast)}); }

void fuse_gemm_sum(PassRun& run) {
  apply_rules(run, {sum_after([](const ir::Op& op) { return is_linear_layer(op) && sums_in(op) < 2; },
                              TermShape::Broadcast)});
}

void fuse_gemm_activation(PassRun& run) {
  apply_rules(
      run, {activation_after([](const ir::Op& op) { return is_linear_layer(op) && !has_activation(op); })});
}

void fuse_matmul_activation(PassRun& run) { apply_rules(run, {activation_after(is_bare_matmul)}); }

}  // namespace graphopt::passes
