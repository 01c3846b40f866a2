#include "cpu/ops/data_movement/physical.h"

#include <algorithm>

namespace graphopt::cpu {

AxisStrides dense_strides(const ir::Type& type) {
  const ir::Dims& dims = type.dims();
  const int64_t block = block_size(type.layout());
  const bool is_channels_last = type.layout() == Layout::ChannelsLast;
  AxisStrides strides(dims.size() + 1, 1);
  ir::Dim next = is_channels_last ? dims[1] : block;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (axis == 1 && is_channels_last) continue;
    strides[axis] = next;
    next = next * (axis == 1 && block > 1 ? dims[axis].ceil_divide(block) : dims[axis]);
  }
  return strides;
}

AxisStrides input_strides(const Operands& operands, size_t input) {
  const std::span<const int64_t> window = operands.strides(input);
  if (window.empty()) return dense_strides(operands.input(input));
  AxisStrides strides(window.begin(), window.end());
  strides.emplace_back(1);
  return strides;
}

Operands symbolic_operands(const Node& node) {
  return {node, [](const ir::Value& value) -> const ir::Fact& { return value.fact(); }};
}

std::vector<size_t> size_operands(const Node& node) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!is_fixed(node.input(i)) && node.op().signature().input(i).decides_shape) inputs.push_back(i);
  }
  return inputs;
}

}  // namespace graphopt::cpu
