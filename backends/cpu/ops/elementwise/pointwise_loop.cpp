#include "cpu/ops/elementwise/pointwise_loop.h"

#include <algorithm>

#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "platform/memory.h"

namespace graphopt::cpu {
namespace {

/// How far a plain operand moves along each physical axis of the result.
PerAxis plain_strides_within(std::span<const int64_t> extents, std::span<const int64_t> own_strides,
                             const ir::Type& result) {
  PerAxis strides = broadcasting_strides(extents, result.rank(), own_strides);
  if (result.layout() == Layout::ChannelsLast) {
    std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  } else if (result.layout() != Layout::Plain) {
    const int64_t channel = strides[1];
    strides.push_back(channel);
    strides[1] *= block_size(result.layout());
  }
  return strides;
}

}  // namespace

bool gains_from_strides(const ir::Type& result) {
  constexpr int64_t kShortestRow = 16;
  return result.layout() == Layout::Plain && result.rank() > 0 &&
         (!result.dims().back().is_static() || result.dims().back().at_least(kShortestRow));
}

PointwiseLoop::PointwiseLoop(std::vector<Operand> operands, std::vector<PointwiseStep> steps)
    : operands_(std::move(operands)), steps_(std::move(steps)) {
  for (const PointwiseStep& step : steps_) fma_cycles_ += fma_cycles_of(step.function);
}

std::optional<PointwiseLoop> PointwiseLoop::of(const Node& node) {
  auto steps = all_steps(node);
  if (!steps) return std::nullopt;
  return over({.input = 0}, *std::move(steps));
}

PointwiseLoop PointwiseLoop::over(Operand first, std::vector<PointwiseStep> steps) {
  std::vector<Operand> operands{std::move(first)};
  for (PointwiseStep& step : steps) {
    if (!step.function.is_binary()) continue;
    operands.push_back({.input = step.operand});
    step.operand = operands.size() - 1;
  }
  return {std::move(operands), std::move(steps)};
}

target::KernelInfo PointwiseLoop::info(std::string name, const Node& node) const {
  target::KernelInfo info{.name = std::move(name)};
  const ir::Type& result = node.output()->type();
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (!operands_[i].is_input()) continue;
    const size_t input = operands_[i].input;
    // Only the first step reads before anything is written.
    const bool is_read_first = i == 0 || i == steps_[0].operand;
    if (is_read_first && node.input(input)->type() == result) info.overwritable_inputs.push_back(input);
    if (gains_from_strides(result) && !node.input(input)->constant()) info.strided_inputs.push_back(input);
  }
  return info;
}

LoopNest PointwiseLoop::nest(const Operands& operands) const {
  const ir::Type& result = operands.output();
  const PerAxis shape = physical_extents(result);
  SmallVector<PerAxis, 5> strides;
  for (const Operand& operand : operands_) {
    if (operand.own) {
      strides.push_back(plain_strides_within(operand.own.shape(), {}, result));
    } else if (operand.is_result) {
      strides.push_back(broadcasting_strides(shape, shape.size()));
    } else if (const ir::Type& type = operands.input(operand.input); type.layout() == Layout::Plain) {
      strides.push_back(plain_strides_within(logical_extents(type), operands.strides(operand.input), result));
    } else {
      strides.push_back(broadcasting_strides(physical_extents(type), shape.size()));
    }
  }
  LoopNest nest(shape, strides);
  nest.limit_column_steps();
  return nest;
}

double PointwiseLoop::microseconds(size_t elements) const {
  const Processor& core = processor();
  return streaming_microseconds(2 * elements * sizeof(float)) +
         product_of(elements, fma_cycles_) / product_of(core.lanes, core.fma_cycles_per_microsecond);
}

Phase PointwiseLoop::phase(const Operands& operands, int threads) const {
  const size_t size = operands.output().byte_size() / sizeof(float);
  return split(divide_up(size, kLineFloats), microseconds(size), threads,
               [this, size, nest = nest(operands)](const KernelCall& call, size_t line, size_t end) {
                 run(call, nest, line * kLineFloats, std::min(end * kLineFloats, size));
               });
}

void PointwiseLoop::run(const KernelCall& call, const LoopNest& nest, size_t position, size_t end) const {
  const size_t columns = nest.columns();
  while (position < end) {
    const size_t room = std::min(end - position, kTileElements);
    const size_t width = std::min(room, columns - position % columns);
    const size_t rows =
        width < columns ? 1 : std::min(room / columns, nest.rows() - position / columns % nest.rows());
    run_tile(call, nest, position, rows, width);
    position += rows * width;
  }
}

void PointwiseLoop::run_tile(const KernelCall& call, const LoopNest& nest, size_t position, size_t rows,
                             size_t width) const {
  const auto read = [&](size_t index) {
    const Operand& operand = operands_[index];
    const float* data = operand.own         ? operand.own.data<float>()
                        : operand.is_result ? call.output<float>()
                                            : call.input<float>(operand.input);
    return Rows{data + nest.offset(index, position), nest.row_step(index), nest.column_step(index)};
  };
  float* result = call.output<float>() + position;
  Rows running = read(0);
  // With free sizes, a later step may turn out to widen the rows. A microkernel needs one whole operand.
  if (width > 1 && running.column_step == 0 && nest.column_step(steps_[0].operand) == 0) {
    for (size_t row = 0; row < rows; ++row)
      std::fill_n(result + row * width, width, running.data[row * running.row_step]);
    running = {result, width, 1};
  }
  for (const PointwiseStep& step : steps_) {
    const Rows other = step.function.is_binary() ? read(step.operand) : running;
    apply(step.function, step.operand_first ? other : running, step.operand_first ? running : other, result,
          rows, width);
    running = {result, width, 1};
  }
}

}  // namespace graphopt::cpu
