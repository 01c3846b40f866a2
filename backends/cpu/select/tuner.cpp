#include "cpu/select/tuner.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/stopwatch.h"
#include "cpu/select/layouts.h"
#include "cpu/select/trial.h"
#include "ops/common/gemm_like.h"

namespace graphopt::cpu {
namespace {

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

struct Runner {
  Timing timing;
  Trial::Entry entry;
  std::vector<double> samples;
};

/// The candidates take turns, so that a busy spell hits all alike. With each round, a candidate must be
/// closer to the best in its layout to stay in. A layout's best also leaves, if no region could want it.
void race(Trial& trial, std::vector<Runner>& runners) {
  constexpr size_t kFewestRounds = 9;
  constexpr size_t kMostRounds = 41;
  constexpr double kMilliseconds = 150;
  constexpr double kHopeless = 8;
  const Stopwatch stopwatch;
  std::map<std::string, double> best;
  for (size_t round = 0;
       round < kMostRounds && (round < kFewestRounds || stopwatch.milliseconds() < kMilliseconds); ++round) {
    const double margin = 1.1 + 2 / std::pow(std::max<double>(static_cast<double>(round), 1), 2);
    const auto is_out = [&](const Runner& runner) {
      const double bar =
          std::min(best[runner.timing.layout], kHopeless * std::ranges::min(std::views::values(best)));
      return runner.timing.is_dropped() || std::ranges::min(runner.samples) > margin * bar;
    };
    for (Runner& runner : runners) {
      if (round > 0 && is_out(runner)) continue;
      runner.samples.push_back(trial.time(runner.entry));
      runner.timing.microseconds = median(runner.samples);
    }
    best.clear();
    for (const auto& [timing, entry, samples] : runners) {
      double& least = best.try_emplace(timing.layout, INFINITY).first->second;
      if (!timing.is_dropped()) least = std::min(least, timing.microseconds);
    }
  }
}

std::vector<Timing> time_candidates(const Node& node, const KernelChooser& estimator, Workers workers) {
  constexpr double kBlockScales[] = {1, 0.5, 2};
  Trial trial(node, workers);
  std::vector<Runner> runners;
  for (const Layout layout : ir::kLayouts) {
    for (const KernelChooser::Choice& candidate : estimator.candidates(node, layout)) {
      const Algorithm& algorithm = *candidate.algorithm;
      for (const double scale : std::span(kBlockScales, algorithm.has_blocks ? std::size(kBlockScales) : 1)) {
        Trial::Entry entry = trial.enter(algorithm, candidate.offer, scale);
        const double error = scale == 1 ? trial.error(entry) : runners.back().timing.error;
        runners.push_back({{std::string(algorithm.name), std::string(to_string(layout)), scale, 0, error},
                           std::move(entry)});
      }
    }
  }
  race(trial, runners);
  std::vector<Timing> timings(runners.size());
  std::ranges::transform(runners, timings.begin(), &Runner::timing);
  return timings;
}

/// Whether a candidate is missing, as when the options that they were timed under forbade it.
bool are_incomplete(const std::vector<Timing>& timings, const Node& node, const KernelChooser& estimator) {
  return std::ranges::any_of(ir::kLayouts, [&](Layout layout) {
    return std::ranges::any_of(
        estimator.candidates(node, layout), [&](const KernelChooser::Choice& candidate) {
          return std::ranges::none_of(timings, [&](const Timing& timing) {
            return timing.algorithm == candidate.algorithm->name && timing.layout == to_string(layout);
          });
        });
  });
}

}  // namespace

Tuner::Tuner(ir::Graph graph, const KernelChooser& estimator)
    : graph_(std::move(graph)), estimator_(estimator) {
  for (const Node& node : graph_.nodes()) {
    if (!estimator.choose(node, region_of(node))) continue;
    const auto [place, is_new] = numbers_.try_emplace(target::problem_key(node), problems_.size());
    if (is_new) problems_.push_back({place->first});
    // The first is the one that is timed, so it is one with the most candidates.
    std::vector<const Node*>& steps = problems_[place->second].steps;
    steps.insert(!is_new && node.exactness < steps[0]->exactness ? steps.begin() : steps.end(), &node);
  }
}

void Tuner::measure(const SessionOptions& options, TimingStore& store) {
  std::vector<Problem*> open;
  for (Problem& problem : problems_) {
    problem.timings = store.of(*problem.steps[0]);
    if (store.is_fresh(problem.key)) continue;
    problem.is_from_cache =
        !options.retune && !are_incomplete(problem.timings, *problem.steps[0], estimator_);
    if (!problem.is_from_cache) open.push_back(&problem);
  }
  for (size_t done = 0; done < open.size(); ++done) {
    Problem& problem = *open[done];
    if (options.tune_progress) options.tune_progress({done, open.size(), problem.key});
    problem.timings = time_candidates(*problem.steps[0], estimator_, Workers(options.threads));
    store.add(problem.key, problem.timings);
  }
  if (options.tune_progress) options.tune_progress({open.size(), open.size()});
}

TuningProblem Tuner::describe(const Problem& problem) const {
  const Node& node = *problem.steps[0];
  TuningProblem described{.key = problem.key,
                          .op = std::string(node.op().name()),
                          .products = ops::gemm_shapes(node),
                          .multiply_adds = ops::multiply_adds(node),
                          .is_from_cache = problem.is_from_cache};
  for (const Node* step : problem.steps) described.nodes.push_back(step->name());
  for (const Layout layout : ir::kLayouts) {
    for (const KernelChooser::Choice& candidate : estimator_.candidates(node, layout)) {
      for (const Timing& timing : problem.timings) {
        if (timing.algorithm != candidate.algorithm->name || timing.layout != to_string(layout)) continue;
        described.candidates.push_back({timing.algorithm, timing.layout, timing.block_scale,
                                        timing.microseconds, candidate.offer.cost, timing.error,
                                        timing.is_dropped()});
      }
    }
  }
  return described;
}

void Tuner::report(const ir::Graph& tuned, const KernelChooser& chooser, TuningReport& report) const {
  for (const Problem& problem : problems_) report.problems.push_back(describe(problem));
  const auto tally = [&](const ir::Graph& graph, const KernelChooser& by, size_t TuningCandidate::* steps) {
    double milliseconds = 0;
    for (const Node& node : graph.nodes()) {
      const auto number = numbers_.find(target::problem_key(node));
      const auto choice = number != numbers_.end() ? by.choose(node, region_of(node)) : std::nullopt;
      if (!choice) continue;
      for (TuningCandidate& candidate : report.problems[number->second].candidates) {
        if (candidate.algorithm != choice->algorithm->name ||
            candidate.layout != to_string(region_of(node)) || candidate.block_scale != choice->block_scale)
          continue;
        ++(candidate.*steps);
        milliseconds += candidate.microseconds / 1000;
      }
    }
    return milliseconds;
  };
  report.default_milliseconds = tally(graph_, estimator_, &TuningCandidate::default_steps);
  report.tuned_milliseconds = tally(tuned, chooser, &TuningCandidate::tuned_steps);
}

}  // namespace graphopt::cpu
