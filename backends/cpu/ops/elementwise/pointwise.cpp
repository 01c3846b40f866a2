#include "cpu/ops/elementwise/pointwise.h"

#include <algorithm>
#include <cmath>
#include <span>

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

std::optional<Function> function_of(const ir::Op& op, InputValues inputs) {
  if (op.is<ops::Relu>()) return Function{Kind::Relu};
  if (op.is<ops::Sigmoid>()) return Function{Kind::Sigmoid};
  if (op.is<ops::Tanh>()) return Function{Kind::Tanh};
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

bool epilogue_has_operands(const ir::Node& node) {
  return std::ranges::any_of(epilogue_of(node.op()), [](const auto& step) { return step.input_count > 1; });
}

}  // namespace

std::optional<float> number_in(const ir::Value* value) {
  if (value == nullptr || !value->constant() || product(value->dims()) != 1) return std::nullopt;
  return static_cast<float>(read_scalar<double>(value->constant()->tensor()));
}

double fma_cycles_of(const Function& function) {
  constexpr Kind kExponential[] = {Kind::Elu,     Kind::Sigmoid,  Kind::Swish, Kind::Tanh,
                                   Kind::GeluErf, Kind::GeluTanh, Kind::Exp,   Kind::Erf};
  return std::ranges::count(kExponential, function.kind) > 0 ? 18 : 2;
}

std::optional<PointwiseStep> step_of(const ir::Node& node, const ir::EpilogueStep& step) {
  auto function = function_of(*step.op, node.inputs().subspan(step.first_input, step.input_count));
  if (!function) return std::nullopt;
  if (function->kind == Kind::Sigmoid && node.exactness != ir::Exactness::None) function->alpha = 1;
  if (function->is_binary()) {
    return PointwiseStep{*function, step.first_input + 1 - step.running_input,
                         step.running_input == 1 && !step.op->traits().commutative};
  }
  return step.running_input == 0 ? std::optional(PointwiseStep{*function}) : std::nullopt;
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
