#include "cpu/ops/elementwise/pointwise_loop.h"

#include <algorithm>

#include "ops/common/axes.h"

namespace graphopt::cpu {
namespace {

using ir::Ints;

/// How far an operand moves along each physical axis of the result.
Ints strides_within(const ir::Type& operand, const ir::Type& result) {
  const Layout layout = result.layout();
  if (operand.layout() == layout)
    return ops::broadcast_strides(operand.physical_shape(), result.physical_shape().size());

  Ints strides = ops::broadcast_strides(operand.shape(), result.rank());
  if (layout == Layout::ChannelsLast) {
    std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  } else {
    strides.push_back(strides[1]);
    strides[1] *= block_size(layout);
  }
  return strides;
}

LoopNest nest_for(const ir::Type& result, const std::vector<PointwiseLoop::Operand>& operands) {
  std::vector<Ints> strides;
  strides.reserve(operands.size());
  for (const auto& operand : operands) strides.push_back(strides_within(operand.type, result));
  return {result.physical_shape(), strides};
}

}  // namespace

PointwiseLoop::PointwiseLoop(const ir::Type& result, std::vector<Operand> operands,
                             std::vector<PointwiseStep> steps)
    : operands_(std::move(operands)), steps_(std::move(steps)), nest_(nest_for(result, operands_)) {
  // Only the first step reads before anything is written.
  for (size_t i = 0; i < operands_.size(); ++i) {
    const bool is_read_first = i == 0 || i == steps_[0].operand;
    if (is_read_first && !operands_[i].own && !operands_[i].is_result && operands_[i].type == result)
      overwritable_inputs_.push_back(operands_[i].input);
  }
}

std::optional<PointwiseLoop> PointwiseLoop::of(const Node& node) {
  auto steps = all_steps(node);
  if (!steps) return std::nullopt;
  return over(node, {node.input(0)->type(), 0}, *std::move(steps));
}

PointwiseLoop PointwiseLoop::over(const Node& node, Operand first, std::vector<PointwiseStep> steps) {
  std::vector<Operand> operands{std::move(first)};
  for (PointwiseStep& step : steps) {
    if (!step.function.is_binary()) continue;
    operands.push_back({node.input(step.operand)->type(), step.operand});
    step.operand = operands.size() - 1;
  }
  return {node.output()->type(), std::move(operands), std::move(steps)};
}

void PointwiseLoop::run(const KernelCall& call, size_t position, size_t end) const {
  const size_t columns = nest_.columns();
  while (position < end) {
    const size_t room = std::min(end - position, kTileElements);
    const size_t width = std::min(room, columns - position % columns);
    const size_t rows =
        width < columns ? 1 : std::min(room / columns, nest_.rows() - position / columns % nest_.rows());
    run_tile(call, position, rows, width);
    position += rows * width;
  }
}

void PointwiseLoop::run_tile(const KernelCall& call, size_t position, size_t rows, size_t width) const {
  const auto read = [&](size_t index) {
    const Operand& operand = operands_[index];
    const float* data = operand.own         ? operand.own.data<float>()
                        : operand.is_result ? call.output<float>()
                                            : call.input<float>(operand.input);
    return Rows{data + nest_.offset(index, position), nest_.row_step(index), nest_.column_step(index)};
  };
  float* result = call.output<float>() + position;
  Rows running = read(0);
  for (const PointwiseStep& step : steps_) {
    const Rows other = step.function.is_binary() ? read(step.operand) : running;
    apply(step.function, step.operand_first ? other : running, step.operand_first ? running : other, result,
          rows, width);
    running = {result, width, 1};
  }
}

}  // namespace graphopt::cpu
