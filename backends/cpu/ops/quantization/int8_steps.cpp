#include "cpu/ops/quantization/int8_steps.h"

#include <numeric>

namespace graphopt::cpu::int8 {

U8QuantParams to_u8_params(const ops::QuantParams& params) {
  return {params.scale, static_cast<int32_t>(params.zero_point - params.lowest()),
          static_cast<uint8_t>(params.lowest())};
}

U8QuantParams read_quant_params(const float* scale, const uint8_t* zero_point, ElementType type) {
  const uint8_t flip = type == ElementType::Int8 ? 0x80 : 0;
  return {scale != nullptr ? *scale : 1, (zero_point != nullptr ? *zero_point : 0) ^ flip, flip};
}

BinaryOp binary_op_of(const ops::QuantizedArithmetic& op, bool swaps) {
  using Kind = ops::QuantizedArithmetic::Kind;
  BinaryOp binary_op{op.kind == Kind::Mul, to_u8_params(op.a),        to_u8_params(op.b),
                     to_u8_params(op.to),  std::min(op.low, op.high), op.high};
  if (op.kind == Kind::Sub) binary_op.b.scale *= -1;
  if (swaps) std::swap(binary_op.a, binary_op.b);
  return binary_op;
}

std::optional<Int8Steps> Int8Steps::of(const Node& node, std::span<const ir::EpilogueStep> steps) {
  Int8Steps taken;
  std::vector<Step>& all = taken.steps_;
  for (const ir::EpilogueStep& step : steps) {
    if (const auto* arithmetic = step.op->as<ops::QuantizedArithmetic>()) {
      const size_t operand = step.first_input + 1 - step.running_input;
      if (node.input(operand)->dims() != node.output()->dims()) return std::nullopt;
      all.push_back({operand, binary_op_of(*arithmetic, step.running_input == 1)});
      continue;
    }
    const auto* lookup = step.op->as<ops::TableLookup>();
    if (lookup == nullptr) return std::nullopt;
    if (all.empty() || all.back().operand) {
      auto& identity = all.emplace_back().lut;
      std::iota(identity.begin(), identity.end(), 0);
    }
    for (uint8_t& entry : all.back().lut)
      entry = static_cast<const uint8_t*>(lookup->table.raw_data())[entry];
  }
  return taken;
}

std::vector<size_t> Int8Steps::operands() const {
  std::vector<size_t> inputs;
  for (const Step& step : steps_) {
    if (step.operand) inputs.push_back(*step.operand);
  }
  return inputs;
}

void Int8Steps::apply(const KernelCall& call, size_t first, size_t count) const {
  uint8_t* bytes = call.output<uint8_t>() + first;
  for (const auto& [operand, binary_op, lut] : steps_) {
    operand ? combine(binary_op, {bytes}, {call.input<uint8_t>(*operand) + first}, bytes, count)
            : apply_lut(lut.data(), bytes, bytes, count);
  }
}

}  // namespace graphopt::cpu::int8
