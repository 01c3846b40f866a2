#include "cpu/ops/int8/epilogue.h"

#include <numeric>

namespace graphopt::cpu::integer {

Code code_of(const ops::QuantParams& grid) {
  return {grid.scale, static_cast<int32_t>(grid.zero_point - grid.lowest()),
          static_cast<uint8_t>(grid.lowest())};
}

Code read_code(const float* scale, const uint8_t* zero_point, ElementType type) {
  const uint8_t flip = type == ElementType::Int8 ? 0x80 : 0;
  return {scale != nullptr ? *scale : 1, (zero_point != nullptr ? *zero_point : 0) ^ flip, flip};
}

Combination combination_of(const ops::QuantizedArithmetic& op, bool swaps) {
  using Kind = ops::QuantizedArithmetic::Kind;
  Combination combination{op.kind == Kind::Mul,      code_of(op.a), code_of(op.b), code_of(op.to),
                          std::min(op.low, op.high), op.high};
  if (op.kind == Kind::Sub) combination.b.scale *= -1;
  if (swaps) std::swap(combination.a, combination.b);
  return combination;
}

std::optional<ByteSteps> ByteSteps::of(const Node& node, std::span<const ir::EpilogueStep> steps) {
  ByteSteps taken;
  std::vector<Step>& all = taken.steps_;
  for (const ir::EpilogueStep& step : steps) {
    if (const auto* arithmetic = step.op->as<ops::QuantizedArithmetic>()) {
      const size_t operand = step.first_input + 1 - step.running_input;
      if (node.input(operand)->dims() != node.output()->dims()) return std::nullopt;
      all.push_back({operand, combination_of(*arithmetic, step.running_input == 1)});
      continue;
    }
    const auto* lookup = step.op->as<ops::TableLookup>();
    if (lookup == nullptr) return std::nullopt;
    if (all.empty() || all.back().operand) {
      auto& identity = all.emplace_back().table;
      std::iota(identity.begin(), identity.end(), 0);
    }
    for (uint8_t& entry : all.back().table)
      entry = static_cast<const uint8_t*>(lookup->table.raw_data())[entry];
  }
  return taken;
}

std::vector<size_t> ByteSteps::operands() const {
  std::vector<size_t> inputs;
  for (const Step& step : steps_) {
    if (step.operand) inputs.push_back(*step.operand);
  }
  return inputs;
}

void ByteSteps::apply(const KernelCall& call, size_t first, size_t count) const {
  uint8_t* bytes = call.output<uint8_t>() + first;
  for (const auto& [operand, combination, table] : steps_) {
    operand ? combine(combination, {bytes}, {call.input<uint8_t>(*operand) + first}, bytes, count)
            : look_up(table.data(), bytes, bytes, count);
  }
}

}  // namespace graphopt::cpu::integer
