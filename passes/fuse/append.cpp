#include "passes/fuse/append.h"

#include <algorithm>

#include "ir/fused.h"

namespace graphopt::passes {

Value* append_root(Match& match, const Node& head) {
  const Node& root = match.root();
  const size_t offset = head.inputs().size();
  std::vector<Value*> inputs(head.inputs().begin(), head.inputs().end());
  inputs.insert(inputs.end(), root.inputs().begin(), root.inputs().end());
  const size_t running = std::ranges::find(root.inputs(), head.output()) - root.inputs().begin();
  inputs[offset + running] = nullptr;

  const auto* fused = root.op().as<ir::Fused>();
  ir::OpPtr op =
      ir::share(fused != nullptr
                    ? ir::Fused(head.shared_op(), offset, fused->main(), fused->main_input_count(), running)
                    : ir::Fused(head.shared_op(), offset, root.shared_op(), root.inputs().size(), running));
  for (const ir::EpilogueStep& step : epilogue_of(root.op()))
    op = ir::share(ir::Fused(op, offset + step.first_input, step.op, step.input_count, step.running_input));
  return match.add(op, std::move(inputs));
}

}  // namespace graphopt::passes
