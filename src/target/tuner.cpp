#include "target/tuner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "ops/common/gemm_like.h"
#include "target/choices.h"

namespace graphopt::target {
namespace {

/// For any two of Candidate, Timing and TuningCandidate.
bool is_same_kernel(const auto& a, const auto& b) {
  return a.algorithm == b.algorithm && a.layout == b.layout;
}

/// Whether a candidate runs at all. One that may not apply has shown that by being timed.
bool applies(const Candidate& candidate, std::span<const Timing> timings) {
  return !candidate.may_not_apply || std::ranges::any_of(timings, [&](const Timing& timing) {
    return is_same_kernel(timing, candidate);
  });
}

/// The choice without timings, among candidates of one layout. Null if none applies.
const Candidate* default_among(std::span<const Candidate> candidates, std::span<const Timing> timings) {
  const Candidate* best = nullptr;
  for (const Candidate& candidate : candidates) {
    if (applies(candidate, timings) &&
        (best == nullptr || candidate.estimated_microseconds < best->estimated_microseconds))
      best = &candidate;
  }
  return best;
}

/// Timings can be incomplete if they were taken under options that forbade a candidate.
bool are_complete(std::span<const Timing> timings, std::span<const Candidate> candidates) {
  return !timings.empty() && std::ranges::all_of(candidates, [&](const Candidate& candidate) {
    return candidate.may_not_apply || std::ranges::any_of(timings, [&](const Timing& timing) {
             return is_same_kernel(timing, candidate);
           });
  });
}

}  // namespace

struct Tuner::Step {
  const ir::Node* node;
  Tunable::Problem problem;
};

Tuner::Tuner(const SessionOptions& options, TimingScope scope, double error_bound)
    : error_bound_(error_bound),
      retunes_(options.retune),
      progress_(options.tune_progress),
      store_(options, std::move(scope)) {}

const Timing* Tuner::fastest(std::span<const Timing> timings, std::span<const Candidate> candidates) const {
  const Candidate* usual = default_among(candidates, timings);
  const Timing* best = nullptr;
  double to_beat = INFINITY;
  for (const Timing& timing : timings) {
    const auto is_timed = [&](const Candidate& candidate) { return is_same_kernel(timing, candidate); };
    if (timing.error > error_bound_ || std::ranges::none_of(candidates, is_timed)) continue;
    const double time =
        biased_toward_default(timing.microseconds, is_timed(*usual) && timing.block_scale == 1);
    if (time < to_beat) {
      to_beat = time;
      best = &timing;
    }
  }
  return best;
}

std::vector<Tuner::Step> Tuner::steps_of(const ir::Graph& graph, const Tunable& backend) {
  std::vector<Step> steps;
  for (const ir::Node& node : graph.nodes()) {
    if (auto problem = backend.problem_of(node)) steps.push_back({&node, *std::move(problem)});
  }
  return steps;
}

/// The candidates run in turn, so that a busy spell affects all alike. In each round a candidate must be
/// closer to the best in its layout to stay in. A layout's best also leaves if it is far behind the other
/// layouts.
std::vector<Timing> Tuner::race(Trial& trial) const {
  constexpr size_t kFewestRounds = 9;
  constexpr size_t kMostRounds = 41;
  constexpr double kMilliseconds = 150;
  constexpr double kHopeless = 8;

  std::vector<Timing> timings = trial.candidates();
  std::vector<std::vector<double>> samples(timings.size());  // Each is sorted.
  std::map<std::string, double> best;                        // By layout.
  const Stopwatch stopwatch;
  for (size_t round = 0;
       round < kMostRounds && (round < kFewestRounds || stopwatch.milliseconds() < kMilliseconds); ++round) {
    const double margin = 1.1 + 2 / std::pow(std::max<double>(static_cast<double>(round), 1), 2);
    const auto is_out = [&](size_t i) {
      const double bar =
          std::min(best[timings[i].layout], kHopeless * std::ranges::min(std::views::values(best)));
      return timings[i].error > error_bound_ || samples[i].front() > margin * bar;
    };
    for (size_t i = 0; i < timings.size(); ++i) {
      if (round > 0 && is_out(i)) continue;
      samples[i].push_back(trial.time(i));
      std::ranges::sort(samples[i]);
      timings[i].microseconds = samples[i][(samples[i].size() - 1) / 2];
    }
    best.clear();
    for (const Timing& timing : timings) {
      double& least = best.try_emplace(timing.layout, INFINITY).first->second;
      if (timing.error <= error_bound_) least = std::min(least, timing.microseconds);
    }
  }
  return timings;
}

std::vector<TuningCandidate> Tuner::describe_candidates(const Tunable::Problem& problem) const {
  std::vector<TuningCandidate> described;
  const std::vector<Timing> timings = store_.of(problem.key);
  for (const Candidate& candidate : problem.candidates) {
    for (const Timing& timing : timings) {
      if (!is_same_kernel(timing, candidate)) continue;
      described.push_back({timing.algorithm, timing.layout, timing.block_scale, timing.microseconds,
                           candidate.estimated_microseconds, timing.error, timing.error > error_bound_});
    }
  }
  return described;
}

/// Adds each step to the count of the candidate that it takes. Returns their total milliseconds.
double Tuner::count_choices(std::span<const Step> steps, bool use_timings, TuningReport& report) const {
  double milliseconds = 0;
  for (const auto& [node, problem] : steps) {
    const auto reported = std::ranges::find(report.problems, problem.key, &TuningProblem::key);
    std::vector<Candidate> candidates = problem.candidates;
    std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.layout != problem.layout; });
    const std::vector<Timing> timings = store_.of(problem.key);
    const Candidate* usual = default_among(candidates, timings);
    if (reported == report.problems.end() || usual == nullptr) continue;
    const Timing* winner = use_timings ? fastest(timings, candidates) : nullptr;
    const Timing taken = winner != nullptr ? *winner : Timing{usual->algorithm, usual->layout};
    for (TuningCandidate& candidate : reported->candidates) {
      if (!is_same_kernel(candidate, taken) || candidate.block_scale != taken.block_scale) continue;
      ++(use_timings ? candidate.tuned_steps : candidate.default_steps);
      milliseconds += candidate.microseconds / 1000;
    }
  }
  return milliseconds;
}

TuningReport Tuner::tune(Tunable& backend, const ir::Graph& graph,
                         std::optional<absl::FunctionRef<ir::Graph()>> respecialize) const {
  TuningReport report = store_.report();
  const std::scoped_lock lock(measuring_);
  const std::vector<Step> steps = steps_of(graph, backend);

  // The first step of a group is the one that is timed. It is the least exact, which has the most candidates.
  std::vector<std::vector<const Step*>> groups;
  std::map<std::string_view, size_t> numbers;
  for (const Step& step : steps) {
    const auto [number, is_new] = numbers.try_emplace(step.problem.key, groups.size());
    auto& group = is_new ? groups.emplace_back() : groups[number->second];
    group.insert(!is_new && step.node->exactness < group[0]->node->exactness ? group.begin() : group.end(),
                 &step);
  }

  std::vector<const Step*> untimed;
  for (const auto& group : groups) {
    const auto& [node, problem] = *group[0];
    const bool is_fresh = store_.is_fresh(problem.key);
    const bool is_cached = !is_fresh && !retunes_ && are_complete(store_.of(problem.key), problem.candidates);
    if (!is_fresh && !is_cached) untimed.push_back(group[0]);
    report.problems.push_back({.key = problem.key,
                               .op = std::string(node->op().name()),
                               .products = ops::gemm_shapes(*node),
                               .multiply_adds = ops::multiply_adds(*node),
                               .is_from_cache = is_cached});
    for (const Step* step : group) report.problems.back().nodes.push_back(step->node->name());
  }

  for (size_t done = 0; done < untimed.size(); ++done) {
    const Step& step = *untimed[done];
    if (progress_) progress_({done, untimed.size(), step.problem.key});
    store_.add(step.problem.key, guarded([&] { return describe(*step.node); },
                                         [&] { return race(*backend.make_trial(*step.node)); }));
  }
  if (progress_) progress_({untimed.size(), untimed.size()});

  for (size_t i = 0; i < groups.size(); ++i)
    report.problems[i].candidates = describe_candidates(groups[i][0]->problem);
  report.default_milliseconds = count_choices(steps, false, report);
  report.tuned_milliseconds = respecialize ? count_choices(steps_of((*respecialize)(), backend), true, report)
                                           : count_choices(steps, true, report);
  return report;
}

}  // namespace graphopt::target
