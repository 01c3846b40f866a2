#include "cpu/ops/common/epilogue_spec.h"

#include <cmath>

namespace graphopt::cpu {

bool is_per_channel(const ir::Value& value, const ir::Value& result, size_t axis) {
  const size_t from_end = result.type().rank() - axis;
  const ir::Dims& dims = value.dims();
  return value.constant() && dims.size() >= from_end && dims[dims.size() - from_end] == result.dims()[axis] &&
         product(dims) == result.dims()[axis];
}

bool EpilogueSpec::take(const Node& node, std::span<const PointwiseStep> steps,
                        std::optional<size_t> channel_axis) {
  using Kind = Function::Kind;
  const auto as_activation = [&](const PointwiseStep& step) -> std::optional<Function> {
    const Kind kind = step.function.kind;
    if (!step.function.is_binary())
      return kind == Kind::Relu ? Function{Kind::Clip, 0, INFINITY} : step.function;
    if (step.operand_first) return std::nullopt;
    const ir::Value& operand = *node.input(step.operand);
    if (const auto number = kind == Kind::Mul ? number_in(&operand) : std::nullopt)
      return Function{Kind::Scale, *number};
    if (kind != Kind::PRelu || slopes || !channel_axis ||
        !is_per_channel(operand, *node.output(), *channel_axis))
      return std::nullopt;
    slopes = operand.constant();
    return step.function;
  };
  const auto take_activation = [&] {
    const auto function = steps.empty() ? std::nullopt : as_activation(steps.front());
    if (function) steps = steps.subspan(1);
    return function;
  };
  auto& [early, late] = activations;
  early = take_activation();
  if (!steps.empty() && steps.front().function.kind == Kind::Add &&
      node.input(steps.front().operand)->dims() == node.output()->dims()) {
    residual = steps.front().operand;
    steps = steps.subspan(1);
  }
  late = take_activation();
  if (!late && !residual) std::swap(early, late);
  return steps.empty();
}

}  // namespace graphopt::cpu
