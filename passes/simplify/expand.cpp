#include "ops/data_movement/movement.h"
#include "ops/elementwise/activations.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

Proposal drop_idle_expand(Match& match) {
  const Node& expand = match.root();
  if (!expand.input(0)->type().same_dims(expand.output()->type())) return no_match();
  return expand.input(0);
}

/// An elementwise reader broadcasts by itself, as long as its other inputs still span its result.
Proposal read_past_expand(Match& match) {
  const Node& reader = match.root();
  if (!reader.op().traits().elementwise) return no_match();
  Proposal outcome = no_match();
  for (size_t i = 0; i < reader.inputs().size(); ++i) {
    const Node* expand = reader.input(i) != nullptr ? Match::producer<ops::Expand>(reader.input(i)) : nullptr;
    if (expand == nullptr) continue;
    if (i == 0 && reader.op().is<ops::PRelu>()) {
      outcome = decline("PRelu broadcasts only its slope");
      continue;
    }
    std::vector<const ir::Fact*> facts = reader.input_facts();
    facts[i] = &expand->input(0)->fact();
    if (ir::infer(reader.op(), facts, 1)[0].type.same_dims(reader.output()->type())) {
      std::vector<Value*> inputs(reader.inputs().begin(), reader.inputs().end());
      inputs[i] = expand->input(0);
      return match.add(reader.shared_op(), std::move(inputs));
    }
    outcome = decline("without the Expand its result might have another shape");
  }
  return outcome;
}

}  // namespace

void eliminate_expand(PassRun& run) {
  apply_rules(run,
              {rule<ops::Expand>("idle", drop_idle_expand), rule("broadcasting reader", read_past_expand)});
}

}  // namespace graphopt::passes
