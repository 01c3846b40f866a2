#include "tools/select/search.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "tools/select/estimate.h"
#include "tools/select/paired_benchmark.h"
#include "tools/select/ranking.h"
#include "tools/select/successive_halving.h"

namespace graphopt::tools {
namespace {

constexpr size_t kCurveRounds = 12;
constexpr size_t kSamplesOfTuning = 120;

/// Of a time budget. The rest is kept for the curves.
constexpr double kShareOfSearch = 0.8;

class Search {
 public:
  Search(Harness& harness, Checkpoint& checkpoint, const Passes& candidates, const SelectOptions& options)
      : memo_(harness, checkpoint, options), candidates_(candidates), options_(options) {}

  SearchResult run() && {
    result_.objective = options_.objective;
    result_.levels.push_back({.is_selected = true});
    const bool has_decided = within(kShareOfSearch, &Search::select);
    result_.ranking = rank_passes(candidates_, result_.levels);
    const bool has_curves = within(1, &Search::draw_curves);
    Config best = has_decided ? chosen_ : with_the_undecided();
    result_.is_complete = has_decided && has_curves && within(1, &Search::tune);
    best.is_tuned = result_.tuning.verdict == Verdict::Gain || result_.tuning.verdict == Verdict::None;
    memo_.count_into(result_);
    return {std::move(result_), std::move(best)};
  }

 private:
  bool within(double share, void (Search::*part)()) {
    memo_.allow(share);
    try {
      (this->*part)();
      return true;
    } catch (const OutOfTime&) {
      return false;
    }
  }

  void select() {
    while (add_best_of("passes", &Search::singles) || add_best_of("pairs", &Search::pairs) ||
           add_best_of("all the others together", &Search::all_the_others)) {
    }
  }

  bool add_best_of(std::string_view what, std::vector<Trial> (Search::*propose)()) {
    const size_t number = result_.levels.size();
    memo_.begin(text("level {}: looking at {}", number, what), samples_ahead(propose));
    std::vector<Trial>& trials = result_.levels.back().trials;
    const size_t earlier = trials.size();
    std::ranges::move((this->*propose)(), std::back_inserter(trials));
    std::vector<Trial*> open;
    for (Trial& trial : std::span(trials).subspan(earlier)) {
      if (trial.effect.verdict == Verdict::Unmeasured) open.push_back(&trial);
    }
    if (propose == &Search::singles) effective_passes_ = open.size();
    memo_.begin(text("level {}: timing {} ({})", number, what, open.size()), samples_ahead(propose));
    std::optional<Trial> winner = find_winner(memo_, options_.objective, chosen_, open);
    if (!winner) return false;
    if (propose == &Search::pairs) winner = half_that_gains(*winner).value_or(*winner);
    chosen_ = chosen_.with(winner->passes);
    result_.levels.push_back({winner->passes, chosen_.passes.size(), true, winner->effect});
    return true;
  }

  /// Noise may have hidden that one of a pair gains by itself, and then they are no pair.
  std::optional<Trial> half_that_gains(const Trial& pair) {
    for (const std::string& pass : pair.passes) {
      Trial& alone = *std::ranges::find(result_.levels.back().trials, Passes{pass}, &Trial::passes);
      if (alone.effect.verdict != Verdict::None) continue;
      alone.effect = ab_test(memo_, options_.objective, chosen_, chosen_.with({pass}), "half");
      if (alone.effect.verdict == Verdict::Gain) return alone;
    }
    return std::nullopt;
  }

  Passes remaining() const {
    Passes passes = candidates_;
    std::erase_if(passes, [&](const std::string& pass) { return chosen_.passes.contains(pass); });
    return passes;
  }

  /// Its verdict is Unmeasured if it is worth measuring.
  Trial trial_of(Passes passes) {
    const Analysis before = memo_.analyze(chosen_);
    const Analysis after = memo_.analyze(chosen_.with(passes));
    // A pass that does its work sooner than another would have can still save compile time.
    const bool is_idle = after.plan == before.plan &&
                         (after.active == before.active || !counts_compile_time(options_.objective));
    Effect effect{.verdict = is_idle ? Verdict::Idle : Verdict::Unmeasured};
    if (!after.fault.empty()) effect = {.verdict = Verdict::Wrong, .fault = after.fault};
    return {std::move(passes), std::move(effect)};
  }

  std::vector<Trial> singles() {
    std::vector<Trial> trials;
    for (const std::string& pass : remaining()) trials.push_back(trial_of({pass}));
    return trials;
  }

  /// One of the two must do something by itself, or neither has anything new to work on.
  std::vector<Trial> pairs() {
    const Analysis base = memo_.analyze(chosen_);
    const Passes passes = correct_passes();
    std::vector<Analysis> alone;
    std::set<std::string> plans{base.plan};
    for (const std::string& pass : passes)
      plans.insert(alone.emplace_back(memo_.analyze(chosen_.with({pass}))).plan);
    const auto acts = [&](size_t i) { return alone[i].plan != base.plan || alone[i].active != base.active; };

    std::vector<Trial> trials;
    for (size_t first = 0; first < passes.size(); ++first) {
      for (size_t second = first + 1; second < passes.size(); ++second) {
        if (!acts(first) && !acts(second)) continue;
        const Passes pair{passes[first], passes[second]};
        if (plans.insert(memo_.analyze(chosen_.with(pair)).plan).second) trials.push_back(trial_of(pair));
      }
    }
    return trials;
  }

  /// For gains that take three passes or more, or are each too small to see.
  std::vector<Trial> all_the_others() {
    Passes group = correct_passes();
    const Analysis all = memo_.analyze(chosen_.with(group));
    for (const std::string& pass : Passes(group)) {
      Passes fewer = group;
      std::erase(fewer, pass);
      if (memo_.analyze(chosen_.with(fewer)).plan == all.plan) group = std::move(fewer);
    }
    if (group.size() <= 2) return {};
    return {trial_of(std::move(group))};
  }

  /// The remaining passes that have not been found wrong by themselves.
  Passes correct_passes() const {
    Passes passes = remaining();
    for (const RankedPass& ranked : rank_passes(candidates_, result_.levels)) {
      if (ranked.effect.verdict == Verdict::Wrong) std::erase(passes, ranked.name);
    }
    return passes;
  }

  /// Most passes help or do nothing, so those without a verdict stay on. The check ignores the time budget.
  Config with_the_undecided() {
    memo_.allow(INFINITY);
    const Config all = chosen_.with(correct_passes());
    return memo_.analyze(all).fault.empty() ? all : chosen_;
  }

  /// Continues the levels with the passes that were not selected, and returns the config of each.
  std::vector<Config> complete_levels() {
    std::vector<Config> configs;
    configs.reserve(result_.levels.size());
    for (const Level& level : result_.levels)
      configs.push_back((configs.empty() ? Config() : configs.back()).with(level.added));
    const auto extend = [&](const Passes& passes) {
      const Config config = configs.back().with(passes);
      if (passes.empty() || !memo_.analyze(config).fault.empty()) return;
      configs.push_back(config);
      result_.levels.push_back({passes, config.passes.size()});
    };
    Passes rest;
    for (const RankedPass& ranked : result_.ranking) {
      if (ranked.level > 0 || ranked.effect.verdict == Verdict::Wrong) continue;
      ranked.effect.rounds > 0 ? extend({ranked.name}) : rest.push_back(ranked.name);
    }
    extend(rest);
    return configs;
  }

  void draw_curves() {
    memo_.begin("timing all levels", samples_ahead(nullptr));
    PairedBenchmark benchmark(memo_, options_.objective, "curves", complete_levels());
    while (benchmark.rounds() < kCurveRounds) {
      benchmark.run_round(true);
      if (benchmark.rounds() >= kFewestSamples) read_curves(benchmark);
    }
  }

  void read_curves(const PairedBenchmark& benchmark) {
    Objective composite = options_.objective;
    if (composite.kind != Objective::Kind::Composite) composite = {Objective::Kind::Composite};
    std::vector<Level>& levels = result_.levels;
    std::vector<Estimate> costs;
    for (size_t i = 0; i < levels.size(); ++i) {
      levels[i].inference_milliseconds = benchmark.cost(i, {Objective::Kind::Inference});
      levels[i].compile_milliseconds = benchmark.cost(i, {Objective::Kind::Compile});
      if (!levels[i].is_selected) levels[i].effect = benchmark.effect(i, i - 1);
      costs.push_back(benchmark.cost(i, composite));
    }
    const double least = std::ranges::min(costs, {}, &Estimate::value).value;
    for (size_t i = 0; i < levels.size(); ++i)
      levels[i].score = {least / costs[i].value, least / costs[i].high, least / costs[i].low};
    result_.curve_rounds = benchmark.rounds();
  }

  void tune() {
    if (!options_.tune || options_.objective.kind == Objective::Kind::Compile) return;
    memo_.begin("tuning the kernels", kSamplesOfTuning);
    if (!memo_.tune(chosen_)) return;
    memo_.begin("timing the tuned kernels", samples_for(1));
    const Config tuned{chosen_.passes, true};
    const std::string fault = memo_.analyze(tuned).fault;
    result_.tuning = fault.empty() ? ab_test(memo_, options_.objective, chosen_, tuned)
                                   : Effect{.verdict = Verdict::Wrong, .fault = fault};
  }

  /// An estimate, which assumes that half of the passes that change the plan will be selected.
  size_t samples_ahead(std::vector<Trial> (Search::*propose)()) const {
    const size_t selected = result_.levels.size() - 1;
    const size_t levels =
        propose == &Search::singles ? 1 + (std::max(effective_passes_, selected) - selected) / 2 : 0;
    const size_t losers = effective_passes_ - std::min(effective_passes_, levels > 0 ? levels - 1 : 0);
    const bool times_pairs = propose == &Search::singles || propose == &Search::pairs;
    return levels * samples_for((effective_passes_ + losers) / 2) +
           (times_pairs ? samples_for(losers * losers / 3) : 0) + (propose != nullptr ? samples_for(1) : 0) +
           kCurveRounds * (selected + effective_passes_ + 2) + (options_.tune ? kSamplesOfTuning : 0);
  }

  Memo memo_;
  const Passes& candidates_;
  const SelectOptions& options_;
  Config chosen_;
  size_t effective_passes_ = 0;  // How many passes changed the plan when they were last tried.
  Selection result_;
};

}  // namespace

SearchResult search_passes(Harness& harness, Checkpoint& checkpoint, const Passes& candidates,
                           const SelectOptions& options) {
  return Search(harness, checkpoint, candidates, options).run();
}

}  // namespace graphopt::tools
