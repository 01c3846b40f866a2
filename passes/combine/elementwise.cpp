#include <algorithm>

#include "ir/fused.h"
#include "passes/combine/combine.h"
#include "passes/common/fusion.h"
#include "tensor/elements.h"

namespace graphopt::passes {

void fuse_elementwise(PassRun& run) {
  constexpr size_t kMostSteps = 15;
  const auto after_input = [](size_t index) {
    return [index](Match& match) -> Proposal {
      const Node& root = match.root();
      const Value* running = root.op().traits().elementwise ? root.input(index) : nullptr;
      const Node* head = running != nullptr ? match.absorb(running) : nullptr;
      if (head == nullptr || !main_op(head->op()).traits().elementwise || ir::has_chained_op(head->op()))
        return no_match();
      const ElementType type = running->type().element();
      // A fused op's data operands share one type.
      const auto has_other_type = [&](const Value* input) {
        return input != nullptr && input->type().element() != type;
      };
      if (!is_floating(type) || std::ranges::any_of(head->inputs(), has_other_type) ||
          root.output()->type().element() != type || !root.op().signature().input(index).is_data)
        return no_match();
      if (!running->type().same_dims(root.output()->type()))
        return decline("the first result may be broadcast");
      if (std::ranges::count(root.inputs(), running) > 1) return decline("the first result is read twice");
      if (epilogue_of(head->op()).size() == kMostSteps)
        return decline("a chain has at most {} steps", kMostSteps + 1);
      return append_root(match, *head);
    };
  };
  apply_rules(run, {rule("first operand", after_input(0)), rule("second operand", after_input(1))});
}

}  // namespace graphopt::passes
