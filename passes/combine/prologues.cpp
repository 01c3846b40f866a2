#include <algorithm>

#include "ops/data_movement/identity.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/normalization/normalization.h"
#include "passes/combine/combine.h"
#include "passes/common/constants.h"
#include "passes/common/fusion.h"
#include "passes/rewrite.h"

// Passes that join an op with the Add before it, unless that Add is already an epilogue.

namespace graphopt::passes {
namespace {

/// One operand of an Add, which the other does not widen. Null if there is none.
Value* larger_term(const Node& add) {
  for (const size_t i : {0, 1}) {
    if (fits_into(add.input(1 - i), add.input(i))) return add.input(i);
  }
  return nullptr;
}

/// The Add before the root, with the node before that if `joins` takes it.
Proposal after_sum(Match& match, absl::FunctionRef<bool(const Node*)> joins) {
  const Node& root = match.root();
  const Node* add = match.absorb<ops::Add>(root.input(0));
  if (add == nullptr) return no_match();
  if (root.outputs().size() > 1) return decline("its statistics are wanted too");
  if (std::ranges::count(root.inputs(), add->output()) > 1) return decline("the sum is read twice");
  if (larger_term(*add) == nullptr) return decline("neither term has the shape of the sum");
  for (const Value* term : add->inputs()) {
    const bool is_private = term->is_read_once();
    if (is_private && term->type().same_dims(add->output()->type()) && joins(term->producer()))
      return Fusion(*match.absorb(term)).then(*add, term).then(root, add->output()).add_to(match).output();
  }
  return append_root(match, *add);
}

Proposal skip_layer_norm(Match& match) {
  return after_sum(match, [](const Node* node) { return node != nullptr && node->op().is<ops::Add>(); });
}

Proposal bias_softmax(Match& match) {
  return after_sum(match, [](const Node* node) { return scaling_in(node).has_value(); });
}

Proposal bias_gelu(Match& match) {
  return after_sum(match, [](const Node* /*node*/) { return false; });
}

Proposal bias_dropout(Match& match) {
  const auto [dropped, residual] = match.operands(match.root());
  const Node* dropout = match.absorb<ops::Dropout>(dropped);
  const Node* biased = dropout != nullptr ? match.absorb<ops::Add>(dropout->input(0)) : nullptr;
  if (biased == nullptr || dropped != dropout->output()) return no_match();
  if (dropped == residual || residual == biased->output()) return decline("the sum is read twice");
  if (!fits_into(residual, dropped)) return decline("the residual may widen the result");
  return Fusion(*biased).then(match.root(), dropped).add_to(match).output();
}

}  // namespace

void fuse_skip_layer_norm(PassRun& run) {
  apply_rules(run, {rule<ops::LayerNormalization, ops::RmsNormalization>("sum", skip_layer_norm)});
}

void fuse_bias_softmax(PassRun& run) { apply_rules(run, {rule<ops::Softmax>("sum", bias_softmax)}); }

void fuse_bias_gelu(PassRun& run) { apply_rules(run, {rule<ops::Gelu>("sum", bias_gelu)}); }

void fuse_bias_dropout(PassRun& run) { apply_rules(run, {rule<ops::Add>("residual", bias_dropout)}); }

}  // namespace graphopt::passes
