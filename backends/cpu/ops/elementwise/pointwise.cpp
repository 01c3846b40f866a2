#include "cpu/ops/elementwise/pointwise.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "cpu/ops/elementwise/tracing.h"
#include "cpu/select/processor.h"
#include "ir/fused.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/math.h"

namespace graphopt::cpu {
namespace {

using Kind = Function::Kind;
using InputValues = std::span<ir::Value* const>;

std::optional<float> clip_bound(InputValues inputs, size_t index, float absent) {
  if (index >= inputs.size() || inputs[index] == nullptr) return absent;
  if (!inputs[index]->constant()) return std::nullopt;
  return static_cast<float>(read_elements<double>(inputs[index]->constant()->tensor())[0]);
}

std::optional<Function> power_of(const ir::Value* exponent) {
  if (exponent == nullptr || !exponent->constant() || product(exponent->dims()) != 1) return std::nullopt;
  const auto number = read_scalar<double>(exponent->constant()->tensor());
  if (number == 2) return Function{Kind::Square};
  return number == 3 ? std::optional(Function{Kind::Cube}) : std::nullopt;
}

/// The ops whose time matters most have a microkernel of their own, which works in registers.
std::optional<Function> function_of(const ir::Op& op, InputValues inputs) {
  if (op.is<ops::Relu>()) return Function{Kind::Relu};
  if (op.is<ops::Sigmoid>()) return Function{Kind::Sigmoid};
  if (op.is<ops::Tanh>()) return Function{Kind::Tanh};
  if (op.is<ops::Mish>()) return Function{Kind::Mish};
  if (op.is<ops::HardSwish>()) return Function{Kind::HardSwish, 1.0F / 6, 0.5F};
  if (const auto* leaky = op.as<ops::LeakyRelu>()) return Function{Kind::LeakyRelu, leaky->alpha};
  if (const auto* elu = op.as<ops::Elu>()) return Function{Kind::Elu, elu->alpha};
  if (const auto* swish = op.as<ops::QuickGelu>()) return Function{Kind::Swish, swish->alpha};
  if (const auto* hard = op.as<ops::HardSigmoid>())
    return Function{Kind::HardSigmoid, hard->alpha, hard->beta};
  if (const auto* gelu = op.as<ops::Gelu>()) {
    return Function{gelu->approximate == ops::Gelu::Form::Erf ? Kind::GeluErf : Kind::GeluTanh};
  }
  if (op.is<ops::Clip>()) {
    const auto low = clip_bound(inputs, 1, -INFINITY);
    const auto high = clip_bound(inputs, 2, INFINITY);
    if (!low || !high || std::isnan(*low) || std::isnan(*high)) return std::nullopt;
    return Function{Kind::Clip, std::min(*low, *high), *high};
  }
  if (op.is<ops::Abs>()) return Function{Kind::Abs};
  if (op.is<ops::Neg>()) return Function{Kind::Neg};
  if (op.is<ops::Sqrt>()) return Function{Kind::Sqrt};
  if (op.is<ops::Reciprocal>()) return Function{Kind::Reciprocal};
  if (op.is<ops::Exp>()) return Function{Kind::Exp};
  if (op.is<ops::Erf>()) return Function{Kind::Erf};
  if (op.is<ops::Pow>()) return power_of(inputs[1]);
  if (op.is<ops::PRelu>()) {
    const auto slope = number_in(inputs[1]);
    return slope ? Function{Kind::LeakyRelu, *slope} : Function{Kind::PRelu};
  }
  if (op.is<ops::Add>()) return Function{Kind::Add};
  if (op.is<ops::Sub>()) return Function{Kind::Sub};
  if (op.is<ops::Mul>()) return Function{Kind::Mul};
  if (op.is<ops::Div>()) return Function{Kind::Div};
  if (op.is<ops::Min>()) return Function{Kind::Min};
  if (op.is<ops::Max>()) return Function{Kind::Max};
  return std::nullopt;
}

/// Any other op, from its formula. A single constant becomes part of that, and one more input may remain.
std::optional<PointwiseStep> formula_step(const ir::Op& op, InputValues inputs, size_t running,
                                          ir::Exactness exactness) {
  const ops::FormulaOp* traceable = ops::as_formula_op(op);
  if (traceable == nullptr || !op.signature().input(running).is_data) return std::nullopt;
  SmallVector<size_t, 3> variables;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i != running && (inputs[i] == nullptr || number_in(inputs[i]))) continue;
    if (i != running && inputs[i]->type().element() != ElementType::Float32) return std::nullopt;
    variables.push_back(i);
  }
  if (variables.size() > 2) return std::nullopt;

  const ops::Formula traced = ops::Formula::trace([&](ops::Formula& formula) {
    const auto term_of = [&](size_t i) {
      if (std::ranges::count(variables, i) > 0) return formula.input(i, ElementType::Float32);
      if (inputs[i] == nullptr) return ops::Term();
      return formula.constant(read_scalar<double>(inputs[i]->constant()->tensor()),
                              inputs[i]->type().element());
    };
    return trace_for_cpu(*traceable, inputs, term_of, exactness);
  });
  if (traced[traced.last()].type != ElementType::Float32) return std::nullopt;
  auto compiled = FormulaProgram::compile(traced, exactness == ir::Exactness::Full);
  if (!compiled) return std::nullopt;
  const auto program = std::make_shared<const FormulaProgram>(*std::move(compiled));
  const Function function{.kind = variables.size() == 1 ? Kind::UnaryFormula : Kind::BinaryFormula,
                          .program = program.get()};
  const bool operand_first = variables.front() != running;
  return PointwiseStep{function, operand_first ? variables.front() : variables.back(), operand_first,
                       program};
}

std::optional<PointwiseStep> own_step(const ir::Op& op, InputValues inputs, size_t running,
                                      ir::Exactness exactness) {
  auto function = function_of(op, inputs);
  if (!function) return formula_step(op, inputs, running, exactness);
  function->keeps_tails = exactness != ir::Exactness::None;
  if (function->is_binary())
    return PointwiseStep{*function, 1 - running, running == 1 && !op.traits().commutative};
  return running == 0 ? std::optional(PointwiseStep{*function}) : std::nullopt;
}

bool epilogue_has_operands(const ir::Node& node) {
  return std::ranges::any_of(epilogue_of(node.op()), [](const auto& step) { return step.input_count > 1; });
}

}  // namespace

std::optional<float> number_in(const ir::Value* value) {
  if (value == nullptr || !value->constant() || product(value->dims()) != 1) return std::nullopt;
  return static_cast<float>(read_scalar<double>(value->constant()->tensor()));
}

double fma_cycles_of(const Function& function) {
  if (function.program != nullptr)
    return function.program->fma_cycles_per_element() * static_cast<double>(processor().lanes);
  constexpr Kind kExponential[] = {Kind::Mish,    Kind::Elu,      Kind::Sigmoid, Kind::Swish, Kind::Tanh,
                                   Kind::GeluErf, Kind::GeluTanh, Kind::Exp,     Kind::Erf};
  return std::ranges::count(kExponential, function.kind) > 0 ? 18 : 2;
}

std::optional<PointwiseStep> step_of(const ir::Node& node, const ir::EpilogueStep& step) {
  auto found = own_step(*step.op, node.inputs().subspan(step.first_input, step.input_count),
                        step.running_input, node.exactness);
  if (found && found->function.is_binary()) found->operand += step.first_input;
  return found;
}

bool is_widened_by_epilogue(const ir::Node& node) {
  if (!epilogue_has_operands(node)) return false;
  const ir::Type main = main_type(node);
  const ir::Dims& result = node.output()->dims();
  if (!main.has_rank() || main.rank() != result.size()) return true;
  const bool has_chain = has_chained_op(node.op());
  // Inference names each unknown anew, so an axis along which no operand varies is not compared.
  for (size_t back = 1; back <= result.size(); ++back) {
    const auto varies = [&](const ir::Value* operand) {
      return operand != nullptr && operand->type().rank() >= back && *(operand->dims().end() - back) != 1;
    };
    const ir::Dim& before = *(main.dims().end() - back);
    if (before != *(result.end() - back) &&
        (has_chain || std::ranges::any_of(node.inputs().subspan(main_inputs(node).size()), varies)))
      return true;
  }
  return false;
}

std::optional<std::vector<PointwiseStep>> steps_after_main_op(const ir::Node& node) {
  std::vector<PointwiseStep> steps;
  for (const ir::EpilogueStep& step : epilogue_of(node.op())) {
    const auto fast = step_of(node, step);
    if (!fast) return std::nullopt;
    steps.push_back(*fast);
  }
  return steps;
}

std::optional<std::vector<PointwiseStep>> epilogue_steps(const ir::Node& node) {
  return is_widened_by_epilogue(node) ? std::nullopt : steps_after_main_op(node);
}

std::optional<std::vector<PointwiseStep>> all_steps(const ir::Node& node) {
  const auto* fused = node.op().as<ir::Fused>();
  const auto first =
      step_of(node, {fused != nullptr ? fused->main() : node.shared_op(), 0, main_inputs(node).size(), 0});
  if (!first || (epilogue_has_operands(node) && main_type(node).contradicts(node.output()->type())))
    return std::nullopt;
  auto steps = steps_after_main_op(node);
  if (steps) steps->insert(steps->begin(), *first);
  return steps;
}

}  // namespace graphopt::cpu
