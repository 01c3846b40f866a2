#include "ops/identity.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

// Passes that drop nodes which do nothing.

namespace graphopt::passes {
namespace {

Proposal drop_identity(Match& match) {
  return match.root().op().is<ops::Identity>() ? match.root().input(0) : no_match();
}

Proposal drop_dropout(Match& match) {
  if (!match.root().op().is<ops::Dropout>()) return no_match();
  if (const Value* training = match.root().input(2)) {
    const Tensor flag = training->fact().known_tensor();
    if (!flag || read_elements<int64_t>(flag) != ir::Ints{0}) return decline("it may be in training mode");
  }
  return match.root().input(0);
}

}  // namespace

void eliminate_identity(PassRun& run) { apply_rules(run, {&drop_identity}); }

void eliminate_dropout(PassRun& run) { apply_rules(run, {&drop_dropout}); }

void eliminate_dead_code(PassRun& run) {
  for (Node* node = run.graph.last(); node != nullptr;) {
    Node* previous = run.graph.before(*node);
    if (node->is_dead()) {
      run.graph.erase(*node);
      ++run.rewrites;
    }
    node = previous;
  }
}

}  // namespace graphopt::passes
