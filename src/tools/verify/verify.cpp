#include "tools/verify/verify.h"
#include "ir/clone.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "artifact/model_file.h"
#include "runtime/call_with.h"
#include "tensor/elements.h"
#include "tools/common/comparison.h"
#include "tools/verify/probes.h"

namespace graphopt::tools {
namespace {

using Passes = std::vector<std::string>;
using Tensors = std::vector<Tensor>;

bool differs(const TensorCheck& check) { return !check.difference.empty(); }

/// The results of the nodes by name, of those that have one of their own.
std::map<std::string, ir::Value*> named_results(const ir::Graph& graph) {
  std::map<std::string, ir::Value*> results{{"", nullptr}};
  for (const ir::Node& node : graph.nodes()) {
    for (ir::Value* value : node.outputs()) {
      if (const auto [entry, is_new] = results.emplace(value->name, value); !is_new) entry->second = nullptr;
    }
  }
  std::erase_if(results, [](const auto& entry) {
    return entry.second == nullptr || !entry.second->type().is_tensor();
  });
  return results;
}

void add_outputs(ir::Graph& graph, const std::vector<std::string>& names) {
  const auto results = named_results(graph);
  for (const std::string& name : names) graph.add_output(name, results.at(name));
}

class Verifier {
 public:
  Verifier(const ir::Graph& graph, NamedTensors inputs, const VerifyOptions& options,
           const Toolchain& toolchain)
      : graph_(graph),
        inputs_(std::move(inputs)),
        options_(options),
        toolchain_(toolchain),
        tolerance_(tolerance_for(graph, options.session.precision, options.tolerance)) {
    const runtime::Setup starts(options.session);
    for (const std::string& name : options.probed_inputs) {
      const auto input = std::ranges::find(inputs_, name, &NamedTensors::value_type::first);
      if (input == inputs_.end() || !is_floating(input->second.type()))
        fail(ErrorCode::InvalidArgument, "{} cannot be probed: no floating-point input has that name",
             quote(name));
    }
  }

  Verification run() {
    const auto baseline = start(graph_, Side::Baseline, {});
    expected_ = baseline->run(inputs_);
    Verification result{check(Side::Tested, options_.session.passes.names())};
    if (std::ranges::none_of(result.outputs, differs) && !probe(*baseline, result)) return result;
    if (is_wrong(Side::Baseline, {})) {
      result.culprit = Culprit::Randomness;
      return result;
    }
    result.passes = fewest_passes();
    result.culprit =
        !result.passes.empty() && is_wrong(Side::Baseline, result.passes) ? Culprit::Pass : Culprit::Kernel;
    result.first = *std::ranges::find_if(result.outputs, differs);
    locate(result);
    return result;
  }

 private:
  enum class Side : uint8_t { Baseline, Tested };

  std::unique_ptr<runtime::Program> start(
      const ir::Graph& graph, Side side, const Passes& passes,
      const std::function<void(compiler::PreparedModel&)>& amend = {}) const {
    const SessionOptions& tested = options_.session;
    SessionOptions options = side == Side::Tested ? tested
                                                  : SessionOptions{.backend = options_.baseline,
                                                                   .threads = tested.threads,
                                                                   .free_dimensions = tested.free_dimensions,
                                                                   .limits = tested.limits};
    options.passes = PassSet::none();
    for (const std::string& pass : passes) options.passes.enable(pass);
    if (options_.progress) options_.progress(text("{} with {} passes", options.backend, passes.size()));
    return compile(graph, std::move(options), toolchain_, amend);
  }

  /// Whether a probe shows a difference. The inputs and the result are then that probe's.
  bool probe(const runtime::Program& baseline, Verification& result) {
    const NamedTensors given = inputs_;
    // Neither a byte nor a half need hold a wild value.
    const bool is_narrow = computes_in_fewer_bits(graph_, options_.session.precision);
    for (const Probe probe : kProbes) {
      if (options_.probed_inputs.empty() || (is_narrow && (probe == Probe::Outlier || probe == Probe::NaN)))
        break;
      if (options_.progress) options_.progress(text("the probe {}", quote(to_string(probe))));
      for (size_t i = 0; i < given.size(); ++i) {
        if (std::ranges::count(options_.probed_inputs, given[i].first) > 0)
          inputs_[i].second = probed(given[i].second, probe, i);
      }
      try {
        expected_ = baseline.run(inputs_);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::Internal) throw;
        continue;  // A model need not take such inputs.
      }
      std::vector<TensorCheck> checks = check(Side::Tested, options_.session.passes.names());
      if (std::ranges::none_of(checks, differs)) continue;
      result.outputs = std::move(checks);
      result.probe = to_string(probe);
      return true;
    }
    return false;
  }

  /// A failure to compile or to run is a difference too.
  std::vector<TensorCheck> check(Side side, const Passes& passes) const {
    std::vector<TensorCheck> checks(expected_.size());
    try {
      const Tensors actual = start(graph_, side, passes)->run(inputs_);
      for (size_t i = 0; i < checks.size(); ++i) checks[i] = compare(actual[i], expected_[i], tolerance_);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::InvalidArgument) throw;
      checks.assign(checks.size(), {{}, INFINITY, text("is not computed: {}", error.what())});
    }
    for (size_t i = 0; i < checks.size(); ++i) checks[i].name = graph_.outputs()[i].name;
    return checks;
  }

  bool is_wrong(Side side, const Passes& passes) const {
    return std::ranges::any_of(check(side, passes), differs);
  }

  /// Finds the pass at which the list first goes wrong, keeps it, and asks the same of those before it.
  Passes fewest_passes() const {
    Passes suspects = options_.session.passes.names();
    Passes needed;
    const auto is_wrong_with = [&](size_t count) {
      Passes passes(suspects.data(), suspects.data() + count);
      std::ranges::copy(needed, std::back_inserter(passes));
      return is_wrong(Side::Tested, passes);
    };
    while (!suspects.empty() && !is_wrong_with(0)) {
      size_t right = 0;
      size_t wrong = suspects.size();
      while (wrong - right > 1) {
        const size_t middle = (right + wrong) / 2;
        (is_wrong_with(middle) ? wrong : right) = middle;
      }
      needed.insert(needed.begin(), suspects[wrong - 1]);
      suspects.resize(wrong - 1);
    }
    return needed;
  }

  /// Tensors become outputs only after the passes, which would otherwise leave them alone.
  void locate(Verification& result) const {
    std::vector<std::string> names;
    const auto watch = [&](compiler::PreparedModel& model) {
      const auto originals = named_results(graph_);
      const auto left = named_results(model.usual.graph);
      for (const ir::Node& node : model.usual.graph.nodes()) {
        for (const ir::Value* value : node.outputs()) {
          if (left.contains(value->name) && originals.contains(value->name)) names.push_back(value->name);
        }
      }
      add_outputs(model.usual.graph, names);
      if (model.imported) add_outputs(*model.imported, names);
    };
    std::unique_ptr<runtime::Program> program;
    Tensors actual;
    try {
      program = start(graph_, Side::Tested, result.passes, watch);
      actual = program->run(inputs_);
    } catch (const Error&) {
      return;  // Its message, which names the node, is in the result.
    }
    ir::Graph watched = independent_copy(graph_);
    add_outputs(watched, names);
    const Tensors wanted = start(watched, Side::Baseline, {})->run(inputs_);
    for (size_t i = expected_.size(); i < wanted.size(); ++i) {
      TensorCheck check = compare(actual[i], wanted[i], tolerance_);
      if (!differs(check)) continue;
      check.name = names[i - expected_.size()];
      result.first = std::move(check);
      break;
    }
    name_source(result, *program);
  }

  void name_source(Verification& result, const runtime::Program& program) const {
    const auto results = named_results(graph_);
    const auto found = results.find(result.first.name);
    if (found == results.end() || found->second->producer()->origins.empty()) return;
    const ir::Origin& origin = found->second->producer()->origins.front();
    result.node = origin.name;
    result.op = origin.op;
    for (const StepReport& step : program.inspect(compiler::shapes_of(inputs_)).steps) {
      if (std::ranges::count(step.nodes, origin.name) > 0) result.kernel = step.kernel;
    }
  }

  const ir::Graph& graph_;
  NamedTensors inputs_;
  const VerifyOptions& options_;
  const Toolchain& toolchain_;
  double tolerance_;
  Tensors expected_;
};

/// A classifier's maps are judged by the scores that they hold.
ir::Graph with_scores_for_maps(const ir::Graph& graph) {
  ir::Graph copy = ir::clone(graph);
  for (size_t i = 0; i < copy.outputs().size(); ++i) {
    ir::Value* maps = copy.outputs()[i].value;
    if (maps->type().kind() == ValueKind::MapSequence && maps->uses().empty() &&
        maps->producer()->op().name() == "ZipMap")
      copy.replace_uses(maps, maps->producer()->input(0));
  }
  return copy;
}

}  // namespace

Verification verify(const ir::Graph& graph, const NamedTensors& inputs, const VerifyOptions& options,
                    const Toolchain& toolchain) {
  return Verifier(with_scores_for_maps(graph), inputs, options, toolchain).run();
}

}  // namespace graphopt::tools

graphopt::Verification graphopt::verify_model(const std::string& path, const NamedTensors& inputs,
                                              const VerifyOptions& options) {
  return runtime::call_with(options.session, [&] {
    const artifact::ModelFile file(path);
    VerifyOptions merged = options;
    merged.session = file.options_for(options.session);
    return tools::verify(file.import(merged.session, nullptr, artifact::fed_in(inputs)).graph, inputs,
                         merged);
  });
}
