#include "passes/common/fusion.h"

#include <algorithm>

#include "ir/fused.h"
#include "ops/elementwise/arithmetic.h"
#include "passes/common/constants.h"

namespace graphopt::passes {

Fusion& Fusion::then(const ir::OpPtr& step, std::span<Value* const> inputs, size_t running) {
  const size_t offset = inputs_.size();
  op_ = ir::share(ir::Fused(op_, offset, step, inputs.size(), running));
  inputs_.insert(inputs_.end(), inputs.begin(), inputs.end());
  inputs_[offset + running] = nullptr;
  return *this;
}

Fusion& Fusion::then(const Node& reader, const Value* running) {
  const auto* fused = reader.op().as<ir::Fused>();
  const auto own = main_inputs(reader);
  then(fused != nullptr ? fused->main() : reader.shared_op(), own,
       std::ranges::find(own, running) - own.begin());
  return then_epilogue_of(reader);
}

Fusion& Fusion::then_epilogue_of(const Node& node) {
  for (const ir::EpilogueStep& step : epilogue_of(node.op()))
    then(step.op, node.inputs().subspan(step.first_input, step.input_count), step.running_input);
  return *this;
}

Value* append_root(Match& match, const Node& head) {
  return Fusion(head).then(match.root(), head.output()).add_to(match).output();
}

std::optional<Scaling> scaling_in(const Node* node) {
  if (node == nullptr || !node->op().is<ops::Mul, ops::Div>() ||
      !is_floating(node->output()->type().element()))
    return std::nullopt;
  const bool divides = node->op().is<ops::Div>();
  for (size_t i = 0; i < (divides ? 1 : 2); ++i) {
    if (const auto number = scalar_beside(node->input(1 - i), node->input(i)))
      return Scaling{node->input(i), divides ? 1 / *number : *number};
  }
  return std::nullopt;
}

}  // namespace graphopt::passes
