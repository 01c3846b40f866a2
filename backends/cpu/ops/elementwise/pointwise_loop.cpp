#include "cpu/ops/elementwise/pointwise_loop.h"

#include <algorithm>
#include <array>

#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "platform/memory.h"

namespace graphopt::cpu {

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
  std::vector<Operand> operands{first};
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
    if (operand.is_result) {
      strides.push_back(broadcasting_strides(shape, shape.size()));
    } else {
      strides.push_back(input_strides_within(operands, operand.input));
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
  for (; has_short_rows(nest) && position < end; position += kTileElements)
    run_tile(call, nest, position, 1, std::min(end - position, kTileElements));
  for_each_tile(nest, position, end, kTileElements,
                [&](size_t first, size_t rows, size_t width) { run_tile(call, nest, first, rows, width); });
}

void PointwiseLoop::run_tile(const KernelCall& call, const LoopNest& nest, size_t position, size_t rows,
                             size_t width) const {
  std::array<std::array<float, kTileElements>, 2> copies;  // Of short rows.
  const auto read = [&](size_t index, float* copy) {
    const Operand& operand = operands_[index];
    const float* data = operand.is_result ? call.output<float>() : call.input<float>(operand.input);
    if (!has_short_rows(nest))
      return Rows{data + nest.offset(index, position), nest.row_step(index), nest.column_step(index)};
    const ElementRows row = joined_rows(nest, index, reinterpret_cast<const std::byte*>(data), sizeof(float),
                                        position, width, reinterpret_cast<std::byte*>(copy));
    return Rows{reinterpret_cast<const float*>(row.data), 0, row.column_step};
  };
  float* result = call.output<float>() + position;
  Rows running = read(0, copies[0].data());
  for (const PointwiseStep& step : steps_) {
    const Rows other = step.function.is_binary() ? read(step.operand, copies[1].data()) : running;
    // With free sizes, a later step may turn out to widen the rows. A microkernel needs one whole operand.
    if (width > 1 && running.column_step == 0 && other.column_step == 0) {
      for (size_t row = 0; row < rows; ++row)
        std::fill_n(result + row * width, width, running.data[row * running.row_step]);
      running = {result, width, 1};
    }
    apply(step.function, step.operand_first ? other : running, step.operand_first ? running : other, result,
          rows, width);
    running = {result, width, 1};
  }
}

}  // namespace graphopt::cpu
