#include "gpu/common/tuner.h"

#include <algorithm>

#include "base/fail.h"
#include "gpu/common/candidates.h"
#include "gpu/common/trial.h"
#include "ops/common/gemm_like.h"

namespace graphopt::gpu {
namespace {

using target::Timing;

constexpr double kReducedPrecisionBound = 1e-2;

bool is_tunable(const ir::Node& node) {
  return node.is_on_device() && node.output()->type().element() == ElementType::Float32 &&
         ops::multiply_adds(node) > 0;
}

/// Layouts are settled before timing here, so they belong to the problem.
std::string key_of(const ir::Node& node) {
  const auto layout_of = [](const ir::Value* value) {
    return std::string(value != nullptr ? to_string(value->type().layout()) : "_");
  };
  return text("{} {} -> {}", target::problem_key(node), join(node.inputs(), ",", layout_of),
              node.output()->type());
}

}  // namespace

Tuner::Tuner(const Driver& driver, const WeightStore& weights, const SessionOptions& options)
    : driver_(driver),
      weights_(weights),
      options_(options),
      error_bound_(options.precision == Precision::Float32 ? target::kErrorBound : kReducedPrecisionBound),
      store_(options, {text("{}, {}", driver.info().environment, options.precision), 0}) {}

/// The candidates take turns, so that a busy spell hits all alike, and the clearly slower leave early.
std::vector<Timing> Tuner::measure(const ir::Node& node, Lane& lane) const {
  constexpr size_t kRounds = 7;
  constexpr double kHopeless = 2;
  std::vector<std::unique_ptr<Kernel>> owned;
  std::vector<const Kernel*> kernels;
  for (const Candidate& candidate : candidates_for(node, driver_)) {
    std::optional<Recipe> recipe = candidate.make();
    if (!recipe) continue;
    owned.push_back(std::make_unique<Kernel>(node, candidate.name, *std::move(recipe), weights_));
    kernels.push_back(owned.back().get());
  }
  Trial trial(node, kernels, driver_, lane);
  std::vector<Timing> timings;
  timings.reserve(kernels.size());
  for (const Kernel* kernel : kernels) {
    timings.push_back({.algorithm = kernel->info().name,
                       .layout = std::string(to_string(node.output()->type().layout())),
                       .error = trial.error(timings.size())});
  }
  if (winner(timings) == nullptr) {
    fail(ErrorCode::DeviceError, "on {}, no kernel is within {} of the exact result", driver_.info().product,
         error_bound_);
  }
  std::vector<std::vector<double>> samples(timings.size());
  for (size_t round = 0; round < kRounds; ++round) {
    const double bar = kHopeless * winner(timings)->microseconds;
    for (size_t i = 0; i < timings.size(); ++i) {
      if (round > 0 && (timings[i].error > error_bound_ || (round > 1 && samples[i].front() > bar))) continue;
      samples[i].push_back(trial.time(i));
      std::ranges::sort(samples[i]);
      timings[i].microseconds = samples[i][(samples[i].size() - 1) / 2];
    }
  }
  return timings;
}

/// The first is the default, and stays unless another is clearly faster.
const Timing* Tuner::winner(const std::vector<Timing>& timings) const {
  constexpr double kClearly = 0.98;
  const Timing* best = nullptr;
  for (const Timing& timing : timings) {
    if (timing.error > error_bound_) continue;
    if (best == nullptr || timing.microseconds < (best == timings.data() ? kClearly : 1) * best->microseconds)
      best = &timing;
  }
  return best;
}

bool Tuner::put_best_first(const ir::Node& node, std::vector<Candidate>& candidates) const {
  const std::vector<Timing> timings = is_tunable(node) ? store_.of(key_of(node)) : std::vector<Timing>();
  const Timing* best = winner(timings);
  const auto chosen =
      best != nullptr ? std::ranges::find(candidates, best->algorithm, &Candidate::name) : candidates.end();
  if (chosen == candidates.end()) return false;
  std::rotate(candidates.begin(), chosen, chosen + 1);
  return true;
}

void Tuner::describe_candidates(TuningProblem& problem) const {
  const std::vector<Timing> timings = store_.of(problem.key);
  for (const Timing& timing : timings) {
    problem.candidates.push_back({.algorithm = timing.algorithm,
                                  .layout = timing.layout,
                                  .microseconds = timing.microseconds,
                                  .error = timing.error,
                                  .is_dropped = timing.error > error_bound_,
                                  .default_steps = &timing == timings.data() ? problem.nodes.size() : 0,
                                  .tuned_steps = &timing == winner(timings) ? problem.nodes.size() : 0});
  }
}

TuningReport Tuner::tune(const ir::Graph& graph) const {
  const std::scoped_lock lock(tuning_);
  TuningReport report = store_.report();
  std::vector<const ir::Node*> open;
  for (const ir::Node& node : graph.nodes()) {
    if (!is_tunable(node)) continue;
    const std::string key = key_of(node);
    auto problem = std::ranges::find(report.problems, key, &TuningProblem::key);
    if (problem == report.problems.end()) {
      const bool is_fresh = store_.is_fresh(key);
      const bool is_stored = !is_fresh && !options_.retune && !store_.of(key).empty();
      if (!is_fresh && !is_stored) open.push_back(&node);
      problem = report.problems.insert(problem, {.key = key,
                                                 .op = std::string(node.op().name()),
                                                 .products = ops::gemm_shapes(node),
                                                 .multiply_adds = ops::multiply_adds(node),
                                                 .is_from_cache = is_stored});
    }
    problem->nodes.push_back(node.name());
  }

  Lane lane(driver_);
  for (size_t done = 0; done < open.size(); ++done) {
    const ir::Node& node = *open[done];
    if (options_.tune_progress) options_.tune_progress({done, open.size(), key_of(node)});
    store_.add(key_of(node), guarded([&] { return describe(node); }, [&] { return measure(node, lane); }));
  }
  if (options_.tune_progress) options_.tune_progress({open.size(), open.size()});

  for (TuningProblem& problem : report.problems) {
    describe_candidates(problem);
    for (const TuningCandidate& candidate : problem.candidates) {
      report.default_milliseconds +=
          candidate.microseconds * static_cast<double>(candidate.default_steps) / 1000;
      report.tuned_milliseconds += candidate.microseconds * static_cast<double>(candidate.tuned_steps) / 1000;
    }
  }
  return report;
}

}  // namespace graphopt::gpu
