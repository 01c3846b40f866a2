#include "cpu/ops/elementwise/tracing.h"

#include <algorithm>
#include <cmath>

#include "ir/fused.h"
#include "ops/elementwise/math.h"

namespace graphopt::cpu {
namespace {

ops::Term whole_power(ops::Term base, int exponent) {
  if (exponent <= 1) return exponent == 1 ? base : ops::Term(1);
  const ops::Term square = whole_power(base * base, exponent / 2);
  return exponent % 2 == 0 ? square : square * base;
}

/// Nothing unless twice the exponent is a small whole number.
std::optional<ops::Term> constant_power(ops::Term base, double exponent, ir::Exactness exactness) {
  constexpr double kLargest = 8;  // Each factor adds to the error.
  const double size = std::abs(exponent);
  if (size == 0 || size > kLargest || 2 * size != std::floor(2 * size)) return std::nullopt;
  const int whole = static_cast<int>(size);
  if (!base.is_real()) return exponent == whole ? std::optional(whole_power(base, whole)) : std::nullopt;
  const bool rounds_once = size == 1 || exponent == 2 || exponent == 0.5;
  if (exactness == ir::Exactness::Full && !rounds_once) return std::nullopt;

  // A reciprocal comes first, so that nothing overflows or underflows unless the result does.
  const auto signed_power = [&](ops::Term x) { return exponent < 0 ? 1 / x : x; };
  if (size == whole) return whole_power(signed_power(base), whole);
  // Unlike sqrt(), pow() drops the sign of -0 and of -infinity.
  const ops::Term positive = select(base <= -INFINITY, INFINITY, base + 0);
  return signed_power(sqrt(positive)) * whole_power(signed_power(positive), whole);
}

/// As in a position encoding's 10000^x. Nothing unless the base is one positive float32.
std::optional<ops::Term> power_of_constant(const ir::Value* base, ops::Term exponent) {
  if (base == nullptr || !base->constant() || product(base->dims()) != 1 ||
      base->type().element() != ElementType::Float32)
    return std::nullopt;
  const double logarithm = std::log(read_scalar<double>(base->constant()->tensor()));
  if (!std::isnormal(logarithm) || !exponent.is_traced()) return std::nullopt;
  return exp(exponent.as(ElementType::Float64) * logarithm).as(ElementType::Float32);
}

}  // namespace

ops::Term trace_for_cpu(const ops::FormulaOp& op, std::span<ir::Value* const> values, TermOf term_of,
                        ir::Exactness exactness) {
  SmallVector<ops::Term, 3> terms{term_of(0)};
  const ir::Value* exponent = op.is<ops::Pow>() ? values[1] : nullptr;
  if (exponent != nullptr && exponent->constant() && product(exponent->dims()) == 1) {
    const auto number = read_scalar<double>(exponent->constant()->tensor());
    if (const auto power = constant_power(terms[0], number, exactness)) return *power;
  }
  for (size_t i = 1; i < values.size(); ++i) terms.push_back(term_of(i));
  if (exponent != nullptr && exactness != ir::Exactness::Full) {
    if (const auto power = power_of_constant(values[0], terms[1])) return *power;
  }
  return op.trace(terms);
}

std::optional<FormulaProgram> program_of(const ir::Node& node) {
  const auto has_formula = [](const ir::EpilogueStep& step) {
    return ops::as_formula_op(*step.op) != nullptr;
  };
  const ops::FormulaOp* main = ops::as_formula_op(main_op(node.op()));
  if (main == nullptr || !std::ranges::all_of(epilogue_of(node.op()), has_formula)) return std::nullopt;

  const ops::Formula whole = ops::Formula::trace([&](ops::Formula& formula) {
    const auto input = [&](size_t index) {
      const ir::Value* value = node.input(index);
      return value != nullptr ? formula.input(index, value->type().element()) : ops::Term();
    };
    ops::Term running = trace_for_cpu(*main, main_inputs(node), input, node.exactness);
    for (const ir::EpilogueStep& step : epilogue_of(node.op())) {
      running = trace_for_cpu(
          *ops::as_formula_op(*step.op), node.inputs().subspan(step.first_input, step.input_count),
          [&](size_t i) { return i == step.running_input ? running : input(step.first_input + i); },
          node.exactness);
    }
    return running;
  });
  return FormulaProgram::compile(whole, node.exactness == ir::Exactness::Full);
}

}  // namespace graphopt::cpu
