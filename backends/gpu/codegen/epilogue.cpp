#include "gpu/codegen/epilogue.h"

#include <algorithm>

#include "base/overloaded.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/scalars.h"
#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/matmul/matmul.h"
#include "ops/normalization/normalization.h"
#include "ops/quantization/block_weights.h"
#include "ops/quantization/quantization.h"

namespace graphopt::gpu::codegen {
namespace {

std::vector<ElementType> elements_of(std::span<ir::Value* const> values) {
  std::vector<ElementType> elements;
  for (const ir::Value* value : values)
    elements.push_back(value != nullptr ? value->type().element() : ElementType::Undefined);
  return elements;
}

std::optional<Formula> main_formula(const ir::Node& node) {
  return formula_of(ir::main_op(node.op()), elements_of(main_inputs(node)));
}

std::optional<Formula> step_formula(const ir::Node& node, const ir::EpilogueStep& step) {
  const std::vector<ElementType> inputs = elements_of(node.inputs());
  return formula_of(*step.op, step.inputs<ElementType>(inputs, main_type(node).element()));
}

}  // namespace

bool is_pointwise(const ir::Op& op) {
  return op.traits().elementwise ||
         op.is<ops::BatchNormalization, ops::QuantizeLinear, ops::DequantizeLinear>();
}

std::string Epilogue::refusal(const ir::Node& node) {
  if (std::string reason = type_refusal(node, is_arithmetic); !reason.empty()) return reason;
  const auto lacking = [&](const ir::Op& op) {
    return text("it has no kernel for {} on {}", op.name(), node.output()->type().element());
  };
  const ir::Op& main = ir::main_op(node.op());
  const auto varies = [](const ir::Value* input) { return input != nullptr && product(input->dims()) != 1; };
  if (main.is<ops::QuantizeLinear, ops::DequantizeLinear>() &&
      (node.output()->type().rank() == 0 || std::ranges::any_of(node.inputs().subspan(1), varies)))
    return "it takes one scale for a whole array";
  if (is_pointwise(main) && !main_formula(node)) return lacking(main);
  for (const ir::EpilogueStep& step : ir::epilogue_of(node.op())) {
    if (!step_formula(node, step)) return lacking(*step.op);
  }
  return {};
}

Epilogue::Epilogue(const ir::Node& node) : element_(main_type(node).element()), output_(output_view(node)) {}

Epilogue Epilogue::whole(const ir::Node& node) {
  Epilogue epilogue(node);
  const bool has_statistics = ir::main_op(node.op()).is<ops::BatchNormalization>();
  Step step{*main_formula(node)};
  for (size_t i = 0; i < main_inputs(node).size(); ++i)
    step.terms.push_back(has_statistics && i > 0 ? epilogue.channel_term(node, i) : epilogue.term(node, i));
  epilogue.steps_.push_back(std::move(step));
  epilogue.add_fused_steps(node);
  return epilogue;
}

Epilogue Epilogue::after_sums(const ir::Node& node) {
  Epilogue epilogue(node);
  epilogue.add_bias(node);
  epilogue.add_fused_steps(node);
  return epilogue;
}

Epilogue::Term Epilogue::term(const ir::Node& node, size_t input) const {
  const ir::Value* value = node.input(input);
  if (value == nullptr) return std::string();
  if (value->constant() && !varies_with_sizes(value) && ops::size_of(value->type().shape()) == 1)
    return literal(value->constant()->tensor());
  return broadcast_to(input_view(node, input), output_.shape);
}

/// A list with one number for each channel of the node's first input.
Epilogue::Term Epilogue::channel_term(const ir::Node& node, size_t input) const {
  TensorView list = input_view(node, input);
  for (size_t axis = 2; axis < node.input(0)->type().rank(); ++axis) add_axis(list, 1, 0);
  return broadcast_to(std::move(list), output_.shape);
}

void Epilogue::add_bias(const ir::Node& node) {
  const bool has_bias = main_input(node, 2) != nullptr && !ir::main_op(node.op()).is<ops::MatMulNBits>();
  if (const auto* gemm = ir::main_op(node.op()).as<ops::Gemm>()) {
    const std::string addend = has_bias ? text(" + {} * $1", literal(gemm->beta)) : "";
    steps_.push_back({{text("{} * $0{}", literal(gemm->alpha), addend)},
                      {Running{}, has_bias ? term(node, 2) : std::string()}});
  } else if (has_bias) {
    steps_.push_back({{"$0 + $1"}, {Running{}, channel_term(node, 2)}});
  }
}

void Epilogue::add_fused_steps(const ir::Node& node) {
  for (const ir::EpilogueStep& step : ir::epilogue_of(node.op())) {
    std::vector<Term> terms;
    terms.reserve(step.input_count);
    for (size_t i = 0; i < step.input_count; ++i)
      terms.push_back(i == step.running_input ? Running{} : term(node, step.first_input + i));
    steps_.push_back({*step_formula(node, step), std::move(terms)});
  }
}

bool Epilogue::may_fault() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return !step.formula.fault.empty(); });
}

void Epilogue::split(size_t axis, int64_t parts) {
  output_ = split_axis(output_, axis, parts);
  for (Step& step : steps_) {
    for (Term& term : step.terms) {
      if (auto* view = std::get_if<TensorView>(&term)) *view = split_axis(*view, axis, parts);
    }
  }
}

int64_t Epilogue::lanes(const std::vector<Source>& sources) const {
  const Walk walk(output_);
  bool fits = walk.moves_as_float4(output_);
  for (const Source& source : sources) fits = fits && walk.reads_as_float4(source);
  for (const Step& step : steps_) {
    for (const Term& term : step.terms) {
      if (const auto* view = std::get_if<TensorView>(&term)) fits = fits && walk.reads_as_float4(*view);
    }
  }
  return fits ? kFloat4Lanes : 1;
}

void Epilogue::write(Writer& writer, const Position& at, Values running) const {
  running.resize(at.lanes());
  const std::string type = value_type(element_);
  const auto values_of = Overloaded{[&](Running) { return running; },
                                    [&](const std::string& literal) { return Values(at.lanes(), literal); },
                                    [&](const TensorView& view) { return writer.load(view, at); }};
  for (const Step& step : steps_) {
    std::vector<Values> arguments(at.lanes());  // For each lane.
    for (const Term& term : step.terms) {
      const Values values = std::visit(values_of, term);
      for (int64_t lane = 0; lane < at.lanes(); ++lane) arguments[lane].push_back(values[lane]);
    }
    for (int64_t lane = 0; lane < at.lanes(); ++lane) {
      if (!step.formula.fault.empty())
        writer.when(substitute(step.formula.fault, arguments[lane]), [&] { writer.raise_fault(); });
      std::string value = substitute(step.formula.value, arguments[lane]);
      // Fused steps must round as separate ones would, so each gives a float16.
      if (element_ == ElementType::Float16) value = text("round_to_half({})", value);
      running[lane] = writer.define(type, "y", is_real(element_) ? value : text("({})({})", type, value));
    }
  }
  writer.store(output_, at, running);
}

}  // namespace graphopt::gpu::codegen
