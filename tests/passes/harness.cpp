#include "passes/harness.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <vector>

#include "base/fail.h"
#include "common/graphs.h"
#include "ir/clone.h"
#include "ir/decompose.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "ops/registry.h"
#include "passes/pipeline.h"
#include "reference/backend.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

constexpr int kMaxRounds = 16;

template <class... Args>
void require(bool holds, Pattern<Args...> fault, const Args&... arguments) {
  if (!holds) throw std::runtime_error(text<Args...>(fault, arguments...));
}

std::string fault_in(absl::FunctionRef<void()> check) {
  try {
    check();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

void check_variant(const std::string& name, absl::FunctionRef<void()> check) {
  const std::string fault = fault_in(check);
  require(fault.empty(), "{}: {}", name, fault);
}

bool mentions(std::string_view words, std::string_view part) { return words.find(part) != words.npos; }

std::string with_output(std::string_view source) {
  return text("{}{}", source, mentions(source, "output ") ? "" : "\noutput %y");
}

std::string with_inputs_of(const ir::Graph& original, std::string_view source) {
  if (mentions(source, "input ")) return std::string(source);
  const auto declare = [](const ir::Value* input) {
    return text("input %{}: {}\n", input->name, input->type());
  };
  return join(original.inputs(), "", declare) + std::string(source);
}

struct Outcome {
  ir::Graph graph;
  size_t rewrites = 0;
  std::vector<DeclinedRewrite> declined;
};

Outcome run_to_fixed_point(const PassUnderTest& pass, const ir::Graph& original) {
  const auto fallback = reference::make_backend();
  Outcome outcome{ir::clone(original)};
  for (int round = 0;; ++round) {
    require(round < kMaxRounds, "the pass never settles");
    passes::PassRun run{outcome.graph, pass.options, pass.backend != nullptr ? *pass.backend : *fallback};
    pass.run(run);
    ir::verify(outcome.graph);
    outcome.rewrites += run.rewrites;
    outcome.declined = std::move(run.declined);
    if (run.rewrites == 0) return outcome;
  }
}

void require_text(const ir::Graph& actual, const std::string& source) {
  std::vector<Tensor> wildcards;
  const ir::Graph expected = ir::parse(
      source,
      {.make_op =
           [](std::string_view name, const ir::Attributes& attributes) {
             return ops::Registry::instance().make(name, attributes);
           },
       .fill = [&](const ir::Type& type) { return wildcards.emplace_back(type.element(), type.shape()); }});
  const auto agree = [&](const ir::Value* found, const ir::Value* wanted) {
    const Tensor elements = wanted->constant()->tensor();
    const auto is_this = [&](const Tensor& wildcard) { return wildcard.raw_data() == elements.raw_data(); };
    return std::ranges::any_of(wildcards, is_this) || identical(found->constant()->tensor(), elements);
  };
  const ir::PrintOptions structure{.max_elements = 0, .number_values = true, .show_types = false};
  require(ir::print(actual, structure) == ir::print(expected, structure) &&
              std::ranges::equal(actual.constants(), expected.constants(), agree),
          "the result is\n{}and not\n{}", ir::print(actual), source);
}

/// Sizes for the named dimensions: all different, twice over; then 1, which broadcasts; then 0.
std::vector<std::map<std::string, int64_t>> sizes_to_try(const ir::Graph& graph) {
  std::vector<std::map<std::string, int64_t>> trials(4);
  for (const ir::Value* input : graph.inputs()) {
    for (const ir::Dim& dim : input->dims()) {
      if (dim.name().empty() || trials[0].contains(dim.name())) continue;
      const int64_t serial = std::ssize(trials[0]);
      trials[0][dim.name()] = 2 + serial;
      trials[1][dim.name()] = 7 + serial;
      trials[2][dim.name()] = 1;
      trials[3][dim.name()] = 0;
    }
  }
  if (trials[0].empty()) trials.resize(1);
  return trials;
}

void require_equal_numbers(const ir::Graph& before, const ir::Graph& after) {
  const auto original = compile(before, plain_options());
  const auto rewritten = compile(after, plain_options());
  const auto trials = sizes_to_try(after);
  for (size_t trial = 0; trial < trials.size(); ++trial) {
    const NamedTensors inputs = random_inputs(after, trials[trial]);
    std::vector<Tensor> expected;
    const std::string refusal = fault_in([&] { expected = original->run(inputs); });
    // A graph need not accept 1 or 0. Where it does, so must its rewrite.
    if (trial >= 2 && !refusal.empty()) continue;
    require(refusal.empty(), "the original does not run: {}", refusal);
    const std::string mismatch = difference(rewritten->run(inputs), expected, kLayerTolerance);
    const auto spell = [](const auto& size) { return text(" {}={}", size.first, size.second); };
    require(mismatch.empty(), "the numbers change{}: {}", join(trials[trial], "", spell), mismatch);
  }
}

/// How often each op runs, whether alone or inside another. Views cost nothing, and neither does the
/// dequantization inside an integer op.
std::map<std::string, int> work_of(const ir::Graph& graph) {
  std::map<std::string, int> work;
  const auto count = [&](const ir::Op& op) {
    if (op.name() == "QuickGelu") {
      ++work["Sigmoid"];
      ++work["Mul"];
    } else if (op.name() == "LayerNormalization" || op.name() == "Gelu" || op.name() == "Div") {
      ++work["Mul"];  // A last step that divides counts as one that multiplies.
    } else if (!op.traits().view && op.name() != "DequantizeLinear") {
      ++work[std::string(op.name())];
    }
  };
  for (const ir::Node& node : graph.nodes()) {
    const ir::Graph parts = ir::decompose(node);
    for (const ir::Node& part : parts.nodes()) count(part.op());
  }
  return work;
}

std::string sorted_ops(const ir::Graph& graph) {
  std::vector<std::string_view> names;
  for (const ir::Node& node : graph.nodes()) names.push_back(node.op().name());
  std::ranges::sort(names);
  return join(names, ", ");
}

ir::Node& node_at(ir::Graph& graph, size_t position) {
  ir::Node* node = graph.first();
  while (position-- > 0) node = graph.after(*node);
  return *node;
}

void check_as_output(const PassUnderTest& pass, const ir::Graph& before, size_t position, size_t output,
                     const ir::Graph& usual) {
  ir::Graph variant = ir::clone(before);
  variant.add_output("inner", node_at(variant, position).output(output));
  const ir::Graph after = run_to_fixed_point(pass, variant).graph;
  require_equal_numbers(variant, after);
  auto allowed = work_of(variant);
  for (const auto& [op, runs] : work_of(usual)) allowed.try_emplace(op, runs);  // What the pass brings in.
  for (const auto& [op, runs] : work_of(after)) {
    require(runs <= allowed[op], "{} is duplicated in\n{}", op, ir::print(after));
  }
}

void check_swapped(const PassUnderTest& pass, const ir::Graph& before, size_t position,
                   const ir::Graph& usual) {
  ir::Graph variant = ir::clone(before);
  ir::Node& node = node_at(variant, position);
  const ir::Node& swapped = variant.add_node({node.shared_op(), {node.input(1), node.input(0)}}, &node);
  variant.replace_uses(node.output(), swapped.output());
  variant.erase(node);
  const ir::Graph after = run_to_fixed_point(pass, variant).graph;
  require(sorted_ops(after) == sorted_ops(usual), "it gives {}, not {}", sorted_ops(after),
          sorted_ops(usual));
  require_equal_numbers(variant, after);
}

void check_variants(const PassUnderTest& pass, const ir::Graph& before, const ir::Graph& after) {
  size_t position = 0;
  for (const ir::Node& node : before.nodes()) {
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      if (node.output(i)->is_output()) continue;
      check_variant(text("with %{} as an output", node.output(i)->name),
                    [&] { check_as_output(pass, before, position, i, after); });
    }
    if (node.op().traits().commutative) {
      check_variant(text("with the operands of %{} swapped", node.output()->name),
                    [&] { check_swapped(pass, before, position, after); });
    }
    ++position;
  }
}

void report(const std::string& fault, const std::source_location& where) {
  if (!fault.empty()) ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << fault;
}

}  // namespace

PassUnderTest::PassUnderTest(const char* name) : run(passes::catalogue()[passes::pass_index(name)].run) {}

std::string find_rewrite_fault(const PassUnderTest& pass, std::string_view before, std::string_view after) {
  return fault_in([&] {
    const ir::Graph original = parse_graph(with_output(before));
    const Outcome outcome = run_to_fixed_point(pass, original);
    require(outcome.rewrites > 0, "the pass did not fire: {}",
            join(outcome.declined, "; ", std::mem_fn(&DeclinedRewrite::reason)));
    require_text(outcome.graph, with_inputs_of(original, with_output(after)));
    require_equal_numbers(original, outcome.graph);
    check_variants(pass, original, outcome.graph);
  });
}

std::string find_near_miss_fault(const PassUnderTest& pass, std::string_view graph, std::string_view reason) {
  return fault_in([&] {
    const ir::Graph original = parse_graph(with_output(graph));
    const Outcome outcome = run_to_fixed_point(pass, original);
    const ir::PrintOptions in_full{.max_elements = SIZE_MAX, .show_types = false};
    require(outcome.rewrites == 0 && ir::print(outcome.graph, in_full) == ir::print(original, in_full),
            "the pass fired:\n{}", ir::print(outcome.graph));
    const std::string given = join(outcome.declined, "; ", std::mem_fn(&DeclinedRewrite::reason));
    require(mentions(given, reason), "the reason is {}, not {}", quote(given), quote(reason));
  });
}

void expect_rewrite(const PassUnderTest& pass, std::string_view before, std::string_view after,
                    std::source_location where) {
  report(find_rewrite_fault(pass, before, after), where);
}

void expect_untouched(const PassUnderTest& pass, std::string_view graph, std::string_view reason,
                      std::source_location where) {
  report(find_near_miss_fault(pass, graph, reason), where);
}

}  // namespace graphopt::test
