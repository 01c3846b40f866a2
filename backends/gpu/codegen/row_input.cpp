#include "gpu/codegen/row_input.h"

#include <algorithm>

#include "gpu/codegen/family.h"
#include "gpu/codegen/formulas.h"
#include "gpu/codegen/scalars.h"
#include "ops/normalization/normalization.h"

namespace graphopt::gpu::codegen {
namespace {

using Embedding = ops::EmbedLayerNormalization;

/// All of a fusion but its last op. The main op counts as a step with no result so far.
std::vector<ir::EpilogueStep> prologue_of(const ir::Fused& fused) {
  std::vector<ir::EpilogueStep> steps{{fused.main(), 0, fused.main_input_count(), SIZE_MAX}};
  steps.insert(steps.end(), fused.epilogue().begin(), fused.epilogue().end() - 1);
  return steps;
}

std::optional<Formula> prologue_formula(const ir::Node& node, const ir::EpilogueStep& step) {
  std::vector<ElementType> elements;
  for (size_t i = 0; i < step.input_count; ++i) {
    const bool is_given = i == step.running_input || node.input(step.first_input + i) != nullptr;
    elements.push_back(is_given ? ElementType::Float32 : ElementType::Undefined);
  }
  return step.op->traits().elementwise ? formula_of(*step.op, elements) : std::nullopt;
}

std::string embedding_refusal(const ir::Node& node) {
  for (size_t i = Embedding::kFirstTable; i < node.inputs().size(); i += 2) {
    const ir::Value* table = node.input(i);
    if (table != nullptr && node.input(i + 1) != nullptr &&
        (table->type().rank() != 2 || table->type().byte_size() == 0))
      return "a table is not a matrix with elements";
  }
  return real_refusal(node);
}

}  // namespace

const ir::Op& last_op(const ir::Node& node) {
  const auto steps = ir::epilogue_of(node.op());
  return steps.empty() ? node.op() : *steps.back().op;
}

std::string RowInput::refusal(const ir::Node& node) {
  if (node.output()->type().byte_size() == 0) return "it has no kernel for an empty input";
  if (node.op().is<Embedding>()) return embedding_refusal(node);
  const auto* fused = node.op().as<ir::Fused>();
  if (fused == nullptr) return type_refusal(node, is_real);

  const bool has_formulas = std::ranges::all_of(prologue_of(*fused), [&](const ir::EpilogueStep& step) {
    return prologue_formula(node, step).has_value();
  });
  if (!has_formulas || fused->epilogue().back().running_input != 0)
    return text("it has no kernel for {}", fused->name());
  // In float16, each step would have to be rounded.
  return type_refusal(node, [](ElementType type) { return type == ElementType::Float32; });
}

RowInput::RowInput(const ir::Node& node) {
  if (const auto* fused = node.op().as<ir::Fused>()) {
    for (const ir::EpilogueStep& step : prologue_of(*fused)) add_step(node, step);
  } else if (node.op().is<Embedding>()) {
    for (size_t i = Embedding::kFirstTable; i < node.inputs().size(); i += 2) {
      if (node.input(i) == nullptr) continue;
      const size_t term = node.input(i + 1) != nullptr ? add_table(node, i) : add_tensor(node, i);
      steps_.push_back({steps_.empty() ? "$1" : "$0 + $1", {std::nullopt, term}});
    }
  } else {
    steps_.push_back({"$0", {add_tensor(node, 0)}});
  }
}

size_t RowInput::add_tensor(const ir::Node& node, size_t input) {
  terms_.push_back({broadcast_to(input_view(node, input), extents_of(*node.output()))});
  return terms_.size() - 1;
}

size_t RowInput::add_table(const ir::Node& node, size_t input) {
  const Extents space = extents_of(*node.output());
  const TensorView table = input_view(node, input);
  TensorView row = table;
  row.shape = {table.shape[1]};
  row.strides = {table.strides[1]};
  row = broadcast_to(std::move(row), space);
  add_axis(row, table.shape[0], table.strides[0]);
  TensorView indices = input_view(node, input + 1);
  add_axis(indices, 1, 0);
  terms_.push_back({std::move(row), broadcast_to(std::move(indices), space)});
  return terms_.size() - 1;
}

void RowInput::add_step(const ir::Node& node, const ir::EpilogueStep& step) {
  Step own{prologue_formula(node, step)->value};
  for (size_t i = step.first_input; i < step.first_input + step.input_count; ++i)
    own.arguments.push_back(node.input(i) != nullptr ? std::optional(add_tensor(node, i)) : std::nullopt);
  steps_.push_back(std::move(own));
}

bool RowInput::reads_as_float4(const Walk& walk) const {
  return std::ranges::all_of(terms_, [&](const Term& term) { return walk.reads_as_float4(term.view); });
}

void RowInput::look_up(Writer& writer, const RowReducer& reducer) {
  for (Term& term : terms_) {
    if (!term.indices) continue;
    const Extent length = term.view.shape.back();
    term.picked = Index(writer.variable("u32", "picked", "0"));
    reducer.for_all_members([&] {
      const std::string given = writer.load_one(*term.indices, reducer.row());
      writer.block(text("if ({0} < -{1} || {0} >= {1})", given, length), [&] { writer.raise_fault(); });
      writer.block("else", [&] {
        writer.line("{0} = (u32)({1} < 0 ? {1} + {2} : {1});", term.picked, given, length);
      });
    });
  }
}

std::string RowInput::fault() const {
  std::vector<int64_t> lengths;
  for (const Term& term : terms_) {
    if (term.indices) lengths.push_back(term.view.shape.back().value());
  }
  return lengths.empty() ? "" : text("an index is out of range for the size {}", join(lengths, " or "));
}

Values RowInput::compute(Writer& writer, const Position& at) const {
  const auto load = [&](const Term& term) {
    const Extents& space = term.view.shape;
    return writer.load(term.view, term.indices ? at.with(term.picked, Walk(space, {space.size() - 1})) : at);
  };
  Values running(at.lanes());
  for (const Step& step : steps_) {
    std::vector<Values> arguments(running.size());  // For each lane.
    for (const std::optional<size_t>& term : step.arguments) {
      const Values values = term ? load(terms_[*term]) : running;
      for (size_t lane = 0; lane < values.size(); ++lane) arguments[lane].push_back(values[lane]);
    }
    for (size_t lane = 0; lane < running.size(); ++lane)
      running[lane] = writer.define("float", "x", substitute(step.formula, arguments[lane]));
  }
  return running;
}

}  // namespace graphopt::gpu::codegen
