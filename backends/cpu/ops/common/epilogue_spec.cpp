#include "cpu/ops/common/epilogue_spec.h"

#include <algorithm>
#include <cmath>

#include "ir/fused.h"

namespace graphopt::cpu {
namespace {

bool are_equal_or_free(const ir::Dims& first, const ir::Dims& second) {
  return std::ranges::equal(first, second, [](const ir::Dim& a, const ir::Dim& b) {
    return a == b || (!a.is_static() && !b.is_static());
  });
}

}  // namespace

std::optional<std::vector<PointwiseStep>> unchecked_epilogue_steps(const Node& node) {
  if (node.is_static() || epilogue_of(node.op()).empty()) return epilogue_steps(node);
  if (!are_equal_or_free(main_type(node).dims(), node.output()->dims())) return std::nullopt;
  return steps_after_main_op(node);
}

bool is_per_channel(const ir::Value& value, const ir::Value& result, size_t axis) {
  const size_t from_end = result.type().rank() - axis;
  const ir::Dims& dims = value.dims();
  return value.constant() && dims.size() >= from_end && dims[dims.size() - from_end] == result.dims()[axis] &&
         product(dims) == result.dims()[axis];
}

bool EpilogueSpec::take(const Node& node, std::span<const PointwiseStep> steps,
                        std::optional<size_t> channel_axis, EqualSizes sizes) {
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
    if (function && function->program != nullptr) programs.push_back(steps.front().program);
    if (function) steps = steps.subspan(1);
    return function;
  };
  const auto is_residual = [&](const ir::Dims& dims) {
    return sizes == EqualSizes::Proved ? dims == node.output()->dims()
                                       : are_equal_or_free(dims, node.output()->dims());
  };
  auto& [early, late] = activations;
  early = take_activation();
  if (!steps.empty() && steps.front().function.kind == Kind::Add &&
      is_residual(node.input(steps.front().operand)->dims())) {
    residual = steps.front().operand;
    steps = steps.subspan(1);
  }
  late = take_activation();
  if (!late && !residual) std::swap(early, late);
  return steps.empty();
}

bool EpilogueSpec::fits(const Operands& operands, size_t results) const {
  if (!residual) return true;
  const ir::Dims& dims = operands.output().dims();
  size_t elements = 1;
  for (const ir::Dim& dim : dims) elements *= dim.value();
  return elements == results && operands.input(*residual).dims() == dims;
}

}  // namespace graphopt::cpu
