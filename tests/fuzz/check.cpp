#include "fuzz/check.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <set>
#include <unordered_set>

#include "common/graphs.h"
#include "ir/clone.h"
#include "ir/print.h"
#include "passes/pipeline.h"
#include "tensor/elements.h"
#include "tools/common/comparison.h"

namespace graphopt::fuzz {
namespace {

using ir::Node;
using ir::Value;

std::vector<Tensor> expected_of(const ir::Graph& graph, const NamedTensors& inputs) {
  return tools::compile(graph, test::plain_options())->run(inputs);
}

void count(const runtime::Program& program, const NamedTensors& inputs, Tally& tally) {
  InputShapes shapes;
  for (const auto& [name, tensor] : inputs) shapes[name] = tensor.shape();
  for (const PassReport& pass : program.inspect(shapes).passes) {
    for (const auto& [rule, rewrites] : pass.rules) tally[text("{}: {}", pass.name, rule)] += rewrites;
    const passes::Pass& entry = passes::catalogue()[passes::pass_index(pass.name)];
    if (entry.run != nullptr || entry.stage == passes::Stage::Memory) tally[pass.name] += pass.rewrites;
  }
}

std::string difference(const Case& tried, const std::vector<Tensor>& actual,
                       const std::vector<Tensor>& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const TensorCheck check = tools::compare(actual[i], expected[i], tried.tolerance);
    if (!check.difference.empty()) return text("%{} {}", tried.graph.outputs()[i].name, check.difference);
  }
  return {};
}

/// The inputs with one free size changed, and their elements repeated to fill them. Empty if none is free.
NamedTensors resized_inputs(const Case& tried) {
  std::set<int64_t> sizes;
  const auto is_free = [&](size_t input, size_t axis) {
    const ir::Dims& dims =
        (*std::ranges::find(tried.graph.inputs(), tried.inputs[input].first, &Value::name))->dims();
    return axis < dims.size() && !dims[axis].is_static() &&
           !tried.options.free_dimensions.contains(dims[axis].name());
  };
  for (size_t i = 0; i < tried.inputs.size(); ++i) {
    for (size_t axis = 0; const int64_t size : tried.inputs[i].second.shape()) {
      if (is_free(i, axis++) && size > 1) sizes.insert(size);
    }
  }
  if (sizes.empty()) return {};
  const size_t choice = tried.graph.nodes().size();
  const int64_t changed = *std::next(sizes.begin(), static_cast<int64_t>(choice % sizes.size()));
  NamedTensors inputs = tried.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& original = tried.inputs[i].second;
    Shape shape = original.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_free(i, axis) && shape[axis] == changed) shape[axis] += choice % 3 == 0 ? -1 : 2;
    }
    Tensor& resized = inputs[i].second = Tensor(original.type(), shape);
    for (size_t k = 0; k < resized.size(); ++k) copy_elements(original, k % original.size(), resized, k);
  }
  return inputs;
}

/// Other sizes must work where they do in the reference, and leave the plan bound to them. Their elements
/// were not chosen to suit the graph, so only the results' shapes are compared.
std::string resizing_fault(const Case& tried, const runtime::Program& program,
                           const runtime::Program& reference) {
  const NamedTensors inputs = resized_inputs(tried);
  std::vector<Tensor> expected;
  try {
    if (!inputs.empty()) expected = reference.run(inputs);
  } catch (const Error&) {
    try {
      program.run(inputs);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Internal) throw;
    }
    return {};
  }
  const bool is_alike =
      inputs.empty() || std::ranges::equal(program.run(inputs), expected, {}, &Tensor::shape, &Tensor::shape);
  return is_alike ? "" : "with another size, a result has a wrong shape";
}

bool all_alike(const Tensor& a, const Tensor& b, const Tensor& c) {
  return ir::Type::of(a) == ir::Type::of(c) && ir::Type::of(b) == ir::Type::of(c);
}

/// A NaN must arrive wherever it does in the reference. The wild element then takes its place, and must leave
/// alone all that the NaN did.
std::string wild_fault(const Case& tried, const runtime::Program& program, const runtime::Program& reference,
                       const std::vector<Tensor>& clean) {
  NamedTensors inputs = tried.inputs;
  const std::string& name = tried.wild->input;
  const auto found = std::ranges::find(inputs, name, &NamedTensors::value_type::first);
  if (found == inputs.end()) return {};
  Tensor& target = found->second;
  const size_t position = tried.wild->seed % target.size();
  const auto plant = [&](double value) {
    target = target.clone();
    copy_elements(make_scalar(target.type(), value), 0, target, position);
    return reference.run(inputs);
  };
  const auto blame = [&](double value, const std::string& fault) {
    return fault.empty() ? fault : text("with {} in %{}[{}], {}", value, name, position, fault);
  };

  const std::vector<Tensor> with_nan = plant(NAN);
  std::vector<Tensor> actual = program.run(inputs);
  std::vector<Tensor> expected;
  for (size_t i = 0; i < clean.size(); ++i) {
    Tensor& wanted = expected.emplace_back(with_nan[i].clone());
    if (!all_alike(actual[i], wanted, clean[i])) continue;
    // Where both have NaN the clean result stands in, and keeps the norm that the tolerance was chosen for.
    const auto got = read_elements<double>(actual[i]);
    for (size_t k = 0; const double value : read_elements<double>(wanted)) {
      if (std::isnan(value) && std::isnan(got[k])) {
        copy_elements(clean[i], k, actual[i], k);
        copy_elements(clean[i], k, wanted, k);
      }
      ++k;
    }
  }
  if (const std::string fault = difference(tried, actual, expected); !fault.empty()) return blame(NAN, fault);

  const std::vector<Tensor> with_wild = plant(tried.wild->value);
  actual = program.run(inputs);
  for (size_t i = 0; i < clean.size(); ++i) {
    if (!all_alike(actual[i], with_nan[i], clean[i])) continue;
    const auto usual = read_elements<double>(clean[i]);
    const auto after_nan = read_elements<double>(with_nan[i]);
    const auto after_wild = read_elements<double>(with_wild[i]);
    for (size_t k = 0; k < usual.size(); ++k) {
      if (after_nan[k] != usual[k] || after_wild.at(k) != usual[k]) copy_elements(clean[i], k, actual[i], k);
    }
  }
  return blame(tried.wild->value, difference(tried, actual, clean));
}

/// Only what `results` need, with each of `known` as an input. Nothing if that is no valid graph.
std::optional<Case> excerpt(const Case& whole, const std::vector<const Value*>& results,
                            const ir::ValueMap<Tensor>& known) {
  std::unordered_set<const Value*> needed(results.begin(), results.end());
  std::vector<const Node*> nodes;
  for (const Node& node : std::views::reverse(whole.graph.nodes())) {
    const auto is_computed = [&](const Value* value) {
      return needed.contains(value) && !known.contains(value);
    };
    if (std::ranges::none_of(node.outputs(), is_computed)) continue;
    nodes.push_back(&node);
    needed.insert(node.inputs().begin(), node.inputs().end());
  }
  Case part{.options = whole.options, .tolerance = whole.tolerance, .wild = whole.wild};
  ir::Copier copier(part.graph);
  const auto add_input = [&](const Value* value, const ir::Type& type, const Tensor& tensor) {
    if (!needed.contains(value)) return;
    copier.map(value, part.graph.add_input(value->name, type));
    part.inputs.emplace_back(value->name, tensor);
  };
  for (const Value* input : whole.graph.inputs())
    add_input(input, input->type(),
              std::ranges::find(whole.inputs, input->name, &NamedTensors::value_type::first)->second);
  for (const auto& [value, tensor] : known) add_input(value, ir::Type::of(tensor), tensor);
  std::erase_if(part.options.free_dimensions, [&](const auto& pinned) {
    return std::ranges::none_of(part.graph.inputs(), [&](const Value* input) {
      return std::ranges::count(input->dims(), pinned.first, &ir::Dim::name) > 0;
    });
  });
  try {
    for (const Node* node : std::views::reverse(nodes)) copier.copy(*node);
    for (const Value* result : results) part.graph.add_output(result->name, copier.copy_of(result));
    expected_of(part.graph, part.inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
  return part;
}

/// Tries to drop an output, to end at a node, and to begin at one.
std::optional<Case> smaller(const Case& faulty, const tools::Toolchain& toolchain) {
  std::vector<const Value*> results;
  for (const ir::Output& output : faulty.graph.outputs()) results.push_back(output.value);
  const auto size_of = [](const Case& some) {
    return std::pair(some.graph.nodes().size(), some.graph.outputs().size());
  };
  std::optional<Case> part;
  const auto shows_fault = [&](const std::vector<const Value*>& wanted, const ir::ValueMap<Tensor>& known) {
    part = excerpt(faulty, wanted, known);
    return part && size_of(*part) < size_of(faulty) && !find_fault(*part, toolchain).empty();
  };
  for (const Node& node : faulty.graph.nodes()) {
    if (shows_fault({node.output()}, {})) return part;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    std::vector<const Value*> others = results;
    if (others.size() > 1) std::erase(others, results[i]);
    if (!others.empty() && shows_fault(others, {})) return part;
  }
  for (const Node& node : std::views::reverse(faulty.graph.nodes())) {
    const auto head = excerpt(faulty, {node.output()}, {});
    if (head && shows_fault(results, {{node.output(), expected_of(head->graph, head->inputs)[0]}}))
      return part;
  }
  return std::nullopt;
}

}  // namespace

std::string find_fault(const Case& tried, const tools::Toolchain& toolchain, Tally* tally) {
  try {
    const auto reference = tools::compile(tried.graph, test::plain_options());
    const std::vector<Tensor> expected = reference->run(tried.inputs);
    const auto program = tools::compile(tried.graph, tried.options, toolchain);
    if (std::string fault = resizing_fault(tried, *program, *reference); !fault.empty()) return fault;
    const std::string fault = difference(tried, program->run(tried.inputs), expected);
    if (tally != nullptr) count(*program, tried.inputs, *tally);
    return fault.empty() && tried.wild ? wild_fault(tried, *program, *reference, expected) : fault;
  } catch (const Error& error) {
    return error.what();
  }
}

Case shrunk(Case faulty, const tools::Toolchain& toolchain) {
  const auto drop_passes = [&] {
    for (const std::string& pass : faulty.options.passes.names()) {
      faulty.options.passes.disable(pass);
      if (find_fault(faulty, toolchain).empty()) faulty.options.passes.enable(pass);
    }
  };
  const std::string forced = std::exchange(faulty.options.forced_algorithm, "");
  if (find_fault(faulty, toolchain).empty()) faulty.options.forced_algorithm = forced;
  drop_passes();
  while (auto part = smaller(faulty, toolchain)) faulty = *std::move(part);
  drop_passes();
  return faulty;
}

std::string report_on(const Case& faulty, const tools::Toolchain& toolchain) {
  constexpr size_t kMostShown = 24;
  std::string report =
      text("# {}\n# {} on {} threads, with: {}\n", find_fault(faulty, toolchain), faulty.options.backend,
           faulty.options.threads, join(faulty.options.passes.names(), ","));
  if (!faulty.options.forced_algorithm.empty())
    report += text("# forcing {}\n", faulty.options.forced_algorithm);
  for (const auto& [name, tensor] : faulty.inputs)
    report +=
        text("# %{} = {}\n", name,
             tensor.size() <= kMostShown ? ir::tensor_literal(tensor) : to_string(ir::Type::of(tensor)));
  return report + ir::print(faulty.graph, {.max_elements = kMostShown});
}

}  // namespace graphopt::fuzz
