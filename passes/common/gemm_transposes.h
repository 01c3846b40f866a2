#pragma once

#include "ir/fused.h"
#include "ops/data_movement/movement.h"
#include "passes/common/fusion.h"

namespace graphopt::passes {

/// Replaces the root's main op by `gemm`, which reads A and B past any Transpose of their last two axes.
template <class Op>
Proposal absorb_transposes(Match& match, Op gemm) {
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
      bool& flag = i == 0 ? gemm.transpose_a : gemm.transpose_b;
      flag = !flag;
      has_changed = true;
    }
  }
  return has_changed ? with_main(match, gemm, std::move(inputs)) : outcome;
}

}  // namespace graphopt::passes
