#include <algorithm>

#include "ops/common/axes.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/normalization/normalization.h"
#include "passes/combine/combine.h"
#include "passes/rewrite.h"

namespace graphopt::passes {
namespace {

bool is_lookup(const Node* node) {
  const auto* gather = node != nullptr ? node->op().as<ops::Gather>() : nullptr;
  return gather != nullptr && node->input(0)->type().rank() == 2 && ops::resolve_axis(gather->axis, 2) == 0;
}

/// The terms of a sum, as the op takes them.
struct Terms {
  static constexpr size_t kMostSums = 7;
  Values lookups;
  Values others;
  size_t sums = 0;

  void collect(Match& match, Value* value) {
    const Node* node = value->is_read_once() ? value->producer() : nullptr;
    if (is_lookup(node)) {
      match.absorb(value);
      lookups.insert(lookups.end(), {node->input(0), node->input(1)});
    } else if (node != nullptr && node->op().is<ops::Add>() && sums++ < kMostSums) {
      match.absorb(value);
      for (Value* term : node->inputs()) collect(match, term);
    } else {
      others.insert(others.end(), {value, nullptr});
    }
  }
};

Proposal normalized_lookups(Match& match) {
  const Node& root = match.root();
  const auto& norm = *root.op().as<ops::LayerNormalization>();
  const size_t rank = root.output()->type().rank();
  Terms terms;
  terms.collect(match, root.input(0));
  if (terms.lookups.empty() || rank == 0) return no_match();
  if (root.outputs().size() > 1) return decline("its statistics are wanted too");
  if (ops::resolve_axis(norm.axis, rank) != rank - 1) return decline("it normalizes more than the last axis");

  ops::EmbedLayerNormalization embedding;
  embedding.epsilon = norm.epsilon;
  Values inputs{root.input(1), root.input(2)};
  for (const Values* some : {&terms.lookups, &terms.others})
    std::ranges::copy(*some, std::back_inserter(inputs));
  return match.add(embedding, std::move(inputs));
}

}  // namespace

void fuse_embed_layer_norm(PassRun& run) {
  apply_rules(run, {rule<ops::LayerNormalization>("look-ups", normalized_lookups)});
}

}  // namespace graphopt::passes
