#include "ir/composite.h"
#include "ir/fused.h"
#include "ops/attention/attention.h"
#include "passes/common/fusion.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"
#include "target/backend.h"

namespace graphopt::passes {
namespace {

/// Decomposes a composite main op, whose last part takes over the epilogue.
Proposal decompose(Match& match, const ir::OpPtr& main) {
  Value* result = ir::add_decomposed(match, main, ir::to_values(main_inputs(match.root())))[0];
  if (epilogue_of(match.root().op()).empty()) return result;
  Node& whole = Fusion(*result->producer()).then_epilogue_of(match.root()).add_to(match);
  match.withdraw(*result->producer());
  return whole.output();
}

Proposal split_last_step(Match& match, const ir::Fused& fused) {
  const Node& node = match.root();
  const ir::EpilogueStep& last = fused.epilogue().back();
  const auto head_inputs = node.inputs().first(last.first_input);
  Value* head = match.add(fused.head(), {head_inputs.begin(), head_inputs.end()});
  const auto outputs =
      match.add_node(last.op, last.inputs(node.inputs(), head), node.outputs().size()).outputs();
  return Values(outputs.begin(), outputs.end());
}

}  // namespace

void unfuse_declined(PassRun& run) {
  const auto take_apart = [&](Match& match) {
    const Node& node = match.root();
    if (!has_parts(node.op()) || run.backend.supports_fused(node)) return no_match();
    run.unfused.push_back({node.name(), std::string(node.op().name())});
    // With masks for its positions, the backend may take it after all.
    if (const auto* attention = node.op().as<ops::Attention>(); attention != nullptr && attention->causal)
      return Proposal(attention->with_dense_masks(match, ir::to_values(node.inputs())));
    const auto* fused = node.op().as<ir::Fused>();
    if (fused == nullptr) return decompose(match, node.shared_op());
    return has_parts(*fused->main()) ? decompose(match, fused->main()) : split_last_step(match, *fused);
  };
  apply_rules(run, {rule("declined", take_apart)});
}

}  // namespace graphopt::passes
