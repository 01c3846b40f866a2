#include "passes/chain/chain.h"

#include <algorithm>

#include "ir/fused.h"
#include "ops/conv/conv.h"
#include "ops/elementwise/arithmetic.h"
#include "passes/common/fusion.h"

namespace graphopt::passes {
namespace {

const ops::Conv* single_convolution(const Node& node) {
  return !ir::has_chained_op(node.op()) ? main_op(node.op()).as<ops::Conv>() : nullptr;
}

/// A gate lies between 0 and 1, so it cannot make the weights overflow.
bool is_gate(const Value* value) {
  const Node* node = value->producer();
  if (node == nullptr) return false;
  const auto epilogue = epilogue_of(node->op());
  const ir::Traits& last = (epilogue.empty() ? node->op() : *epilogue.back().op).traits();
  return last.elementwise && last.unit_range;
}

Proposal chain(Match& match, const Node& head, const target::Backend& backend) {
  if (std::ranges::count(match.root().inputs(), head.output()) > 1)
    return decline("the first result is read twice");
  Value* result = append_root(match, head);
  result->set_layout(match.root().output()->type().layout());
  return backend.supports_fused(*result->producer()) ? Proposal(result)
                                                     : decline("the backend is as fast with two steps");
}

}  // namespace

void fuse_conv_depthwise(PassRun& run) {
  const auto join = [&](Match& match) -> Proposal {
    const Node& root = match.root();
    const ops::Conv* conv = single_convolution(root);
    if (conv == nullptr || conv->group == 1 || root.input(1)->dims()[1] != 1) return no_match();
    const Node* head = match.absorb(root.input(0));
    return head != nullptr && single_convolution(*head) != nullptr ? chain(match, *head, run.backend)
                                                                   : no_match();
  };
  apply_rules(run, {rule<ops::Conv, ir::Fused>("second stage", join)});
}

void fuse_gate_conv(PassRun& run) {
  const auto join = [&](Match& match) -> Proposal {
    const Node* head =
        single_convolution(match.root()) != nullptr ? match.absorb<ops::Mul>(match.root().input(0)) : nullptr;
    if (head == nullptr) return no_match();
    const auto [image, gate] = match.operands(*head);
    if (!is_gate(gate) || gate->dims() == head->output()->dims()) return no_match();
    return chain(match, *head, run.backend);
  };
  apply_rules(run, {rule<ops::Conv, ir::Fused>("second stage", join)});
}

}  // namespace graphopt::passes
