#include <algorithm>

#include "ir/fused.h"
#include "ops/conv/conv.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "passes/constants.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/fusion.h"

// Passes that append the root to its producer's epilogue. Any elementwise step would be right there, so
// they differ only in which heads they serve; a backend that cannot run the result has it taken apart.

namespace graphopt::passes {
namespace {

/// A kind of node that takes one more step: its main op, and the steps that it has so far.
using HeadTest = bool (*)(const ir::Op& op);

size_t sums_in(const ir::Op& op) {
  return std::ranges::count_if(epilogue_of(op),
                               [](const ir::EpilogueStep& step) { return step.op->is<ops::Add>(); });
}

bool has_activation(const ir::Op& op) {
  return std::ranges::any_of(epilogue_of(op),
                             [](const ir::EpilogueStep& step) { return step.op->traits().activation; });
}

/// MatMul, with at most a scale.
bool is_bare_product(const ir::Op& op) {
  return main_op(op).is<ops::MatMul>() && sums_in(op) == 0 && !has_activation(op);
}

/// Gemm, or MatMul that a bias has made one.
bool is_linear_layer(const ir::Op& op) {
  return main_op(op).is<ops::Gemm>() || (main_op(op).is<ops::MatMul>() && sums_in(op) > 0);
}

Rule activation_after(HeadTest is_head) {
  return rule("activation", [is_head](Match& match) -> Proposal {
    const Node* head = match.root().op().traits().activation ? match.absorb(match.root().input(0)) : nullptr;
    if (head == nullptr || !is_head(head->op())) return no_match();
    if (match.root().op().is<ops::PRelu>() && !fits_into(match.root().input(1), head->output()))
      return decline("the slopes may widen the result");
    if (std::ranges::count(match.root().inputs(), head->output()) > 1)
      return decline("the result is read twice");
    return append_root(match, *head);
  });
}

enum class Addend : uint8_t { SameShape, Broadcast };

Rule sum_after(HeadTest is_head, Addend allowed) {
  return rule<ops::Add>("sum", [is_head, allowed](Match& match) -> Proposal {
    const auto [result, addend] = match.operands(match.root());
    const Node* head = match.absorb(result);
    if (head == nullptr || !is_head(head->op())) return no_match();
    if (result == addend) return decline("the result is read twice");
    if (!result->type().has_rank() || !fits_into(addend, result)) {
      return decline("the sum may be wider than {}'s result", main_op(head->op()).name());
    }
    if (allowed == Addend::SameShape && addend->dims() != result->dims())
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
  apply_rules(run, {sum_after(lacks_residual, Addend::SameShape), activation_after(ends_in_residual)});
}

void fuse_matmul_add(PassRun& run) { apply_rules(run, {sum_after(is_bare_product, Addend::Broadcast)}); }

void fuse_gemm_sum(PassRun& run) {
  apply_rules(run, {sum_after([](const ir::Op& op) { return is_linear_layer(op) && sums_in(op) < 2; },
                              Addend::Broadcast)});
}

void fuse_gemm_activation(PassRun& run) {
  apply_rules(
      run, {activation_after([](const ir::Op& op) { return is_linear_layer(op) && !has_activation(op); })});
}

void fuse_matmul_activation(PassRun& run) { apply_rules(run, {activation_after(is_bare_product)}); }

}  // namespace graphopt::passes
