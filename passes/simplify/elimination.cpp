#include "ops/data_movement/identity.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

// Passes that drop nodes which do nothing.

namespace graphopt::passes {
namespace {

Proposal pass_through(Match& match) { return match.root().input(0); }

}  // namespace

void eliminate_identity(PassRun& run) { apply_rules(run, {rule<ops::Identity>("identity", pass_through)}); }

void eliminate_dropout(PassRun& run) { apply_rules(run, {rule<ops::Dropout>("dropout", pass_through)}); }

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
