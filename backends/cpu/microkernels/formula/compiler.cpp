#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/microkernels/formula/program.h"
#include "ops/elementwise/interpreter.h"
#include "tensor/elements.h"
#include "tensor/stored_types.h"

namespace graphopt::cpu {
namespace {

using ops::Instruction;
using ops::Primitive;

/// The reference's meaning, for one element at a time.
template <class Wide>
PrimitiveLoop scalar_loop() {
  constexpr double kFmaCycles = 80;
  const auto run = [](const PrimitiveCall& call) {
    const ops::Meaning<Wide> meaning = ops::meaning_of<Wide>(call.primitive);
    const auto operand = [&](size_t which, size_t index) {
      return reinterpret_cast<const Wide*>(call.operands[which].data)[index * call.operands[which].step];
    };
    for (size_t i = 0; i < call.count; ++i)
      reinterpret_cast<Wide*>(call.result)[i] = meaning(operand(0, i), operand(1, i));
  };
  return {run, 1, kFmaCycles};
}

}  // namespace

class FormulaProgram::Compiler {
 public:
  Compiler(const ops::Formula& formula, bool is_exact)
      : formula_(formula), is_exact_(is_exact), values_(formula.instructions().size()) {}

  std::optional<FormulaProgram> compile() && {
    for (size_t i = 0; i < values_.size(); ++i) {
      if (formula_[i].primitive != Primitive::Input) continue;
      if (!is_computable(formula_[i].type)) return std::nullopt;
      program_.inputs_.push_back(formula_[i].input);
      program_.input_bytes_.push_back(bytes_of(formula_[i].type));
      values_[i] = new_value(formula_[i].type);
    }
    value_of(formula_.last());
    program_.result_bytes_ = bytes_of(formula_[formula_.last()].type);
    const auto has_loop = [](const Step& step) { return step.loop.run != nullptr; };
    if (value_count_ > kMostValues || !std::ranges::all_of(program_.steps_, has_loop) || !assign_buffers())
      return std::nullopt;
    return std::move(program_);
  }

 private:
  using Operands = std::vector<size_t>;

  static size_t bytes_of(ElementType type) { return bit_width(type) / 8; }

  size_t new_value(ElementType type) {
    widest_ = std::max(widest_, bytes_of(type));
    return value_count_++;
  }

  /// Adds the steps that an instruction needs, so one that nothing reads has none.
  size_t value_of(size_t index) {
    std::optional<size_t>& known = values_[index];
    if (!known) known = lower(formula_[index]);
    return *known;
  }

  Operands values_of(std::span<const size_t> indices) {
    Operands values;
    for (const size_t index : indices) values.push_back(value_of(index));
    return values;
  }

  size_t lower(const Instruction& instruction) {
    const auto& [primitive, type, indices, input, number] = instruction;
    if (primitive == Primitive::Constant) return constant(number, type);
    if (primitive == Primitive::Select) {
      if (const auto choice = as_choice(instruction)) return *choice;
    }
    const ElementType from = formula_.operand_type(instruction);
    const Operands operands = values_of(indices);
    if (primitive == Primitive::Convert) return converted(operands[0], from, type);
    if (is_transcendental(primitive)) return function(primitive, operands, type);
    return step(arithmetic_loop(primitive, from), primitive, operands, type);
  }

  /// A Select that makes its own comparison.
  std::optional<size_t> as_choice(const Instruction& select) {
    const Instruction& condition = formula_[select.operands[0]];
    if (!is_comparison(condition.primitive) || formula_.operand_type(condition) != select.type)
      return std::nullopt;
    const PrimitiveLoop loop = choice_loop(condition.primitive, select.type);
    if (loop.run == nullptr) return std::nullopt;
    const std::array indices{condition.operands[0], condition.operands[1], select.operands[1],
                             select.operands[2]};
    return step(loop, Primitive::Select, values_of(indices), select.type);
  }

  size_t function(Primitive primitive, Operands operands, ElementType type) {
    if (type == ElementType::Int64) return step(scalar_loop<int64_t>(), primitive, operands, type);
    const bool needs_more_bits = is_exact_ || primitive == Primitive::Pow;
    const PrimitiveLoop own = needs_more_bits ? PrimitiveLoop() : function_loop(primitive, type);
    if (own.run != nullptr) return step(own, primitive, operands, type);
    if (type == ElementType::Float64) return step(scalar_loop<double>(), primitive, operands, type);

    for (size_t& operand : operands) operand = converted(operand, type, ElementType::Float64);
    const PrimitiveLoop wide = function_loop(primitive, ElementType::Float64);
    const size_t result =
        step(wide.run != nullptr ? wide : scalar_loop<double>(), primitive, operands, ElementType::Float64);
    return converted(result, ElementType::Float64, type);
  }

  size_t converted(size_t value, ElementType from, ElementType to) {
    return step(convert_loop(from, to), Primitive::Convert, {value}, to);
  }

  size_t step(PrimitiveLoop loop, Primitive primitive, const Operands& operands, ElementType type) {
    Step step{.loop = loop, .primitive = primitive, .value = new_value(type)};
    for (size_t i = 0; i < step.operands.size(); ++i)
      step.operands[i] = operands[std::min(i, operands.size() - 1)];
    program_.lanes_ = std::max(program_.lanes_, loop.lanes);
    return program_.steps_.emplace_back(step).value;
  }

  size_t constant(double number, ElementType type) {
    Constant constant{.value = new_value(type)};
    with_stored_type(type, [&]<class T>(T) {
      const T element = convert<T>(number);
      for (size_t at = 0; at < kMostVectorBytes; at += sizeof(T))
        std::memcpy(&constant.lanes[at], &element, sizeof(T));
    });
    return program_.constants_.emplace_back(constant).value;
  }

  /// The inputs have the first buffers. A step takes one whose value has been read for the last time.
  bool assign_buffers() {
    std::vector<Step>& steps = program_.steps_;
    std::vector<size_t> last_readers(value_count_);
    for (size_t i = 0; i < steps.size(); ++i) {
      for (const size_t operand : steps[i].operands) last_readers[operand] = i;
    }
    std::vector<size_t> busy_until(program_.inputs_.size(), steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      const auto free = std::ranges::find_if(busy_until, [&](size_t step) { return step < i; });
      steps[i].buffer = free - busy_until.begin();
      if (free == busy_until.end()) busy_until.emplace_back();
      busy_until[steps[i].buffer] = last_readers[steps[i].value];
    }
    program_.buffer_bytes_ = std::min(kLargestBufferBytes, std::bit_floor(kStackBytes / busy_until.size()));
    program_.block_ = program_.buffer_bytes_ / widest_;
    return busy_until.size() <= kMostBuffers;
  }

  const ops::Formula& formula_;
  bool is_exact_;
  std::vector<std::optional<size_t>> values_;  // For each instruction.
  size_t value_count_ = 0;
  size_t widest_ = 1;  // In bytes.
  FormulaProgram program_;
};

std::optional<FormulaProgram> FormulaProgram::compile(const ops::Formula& formula, bool is_exact) {
  return Compiler(formula, is_exact).compile();
}

}  // namespace graphopt::cpu
