#include "tools/select/successive_halving.h"

#include <algorithm>

#include "tools/select/estimate.h"
#include "tools/select/paired_benchmark.h"

namespace graphopt::tools {
namespace {

/// The confidence for dropping an arm. An error there can lose a small gain, but invents none.
constexpr double kFairlySure = 0.9;

/// The confidence for ending an A/B test early. Each look is a chance for noise to pass, so these must be
/// rare.
constexpr double kVerySure = 0.999;

/// Arms that are closer than this count as tied.
constexpr double kWidestTie = 0.03;

bool is_hopeless(const PairedBenchmark& benchmark, size_t arm) {
  return benchmark.gain(arm, 0, kFairlySure).high < kSmallestGain;
}

/// Drops the arms that are clearly behind, and every few rounds all but the best half.
void eliminate(PairedBenchmark& benchmark) {
  constexpr size_t kFewestKept = 4;
  const std::vector<size_t> ranked_arms = benchmark.ranked_arms();
  const bool halves = benchmark.rounds() > kFewestSamples && benchmark.rounds() % kFewestSamples == 0;
  const size_t room = halves ? std::max(ranked_arms.size() / 2, kFewestKept) : SIZE_MAX;
  for (size_t place = 0; place < ranked_arms.size(); ++place) {
    const size_t arm = ranked_arms[place];
    const bool is_beaten = benchmark.gain(arm, ranked_arms[0], kFairlySure).high < -kWidestTie;
    if (place >= room || is_beaten || is_hopeless(benchmark, arm)) benchmark.drop(arm);
  }
}

/// The best two that promise a gain. Of those that tie for the lead the earliest goes first, so that noise
/// does not decide between passes that can stand in for each other.
std::vector<size_t> finalists_of(const PairedBenchmark& benchmark) {
  constexpr size_t kFinalists = 2;
  std::vector<size_t> finalists = benchmark.ranked_arms();
  std::erase_if(finalists, [&](size_t arm) { return benchmark.effect(arm).gain.value < kSmallestGain; });
  if (finalists.empty()) return finalists;
  const auto behind = std::ranges::stable_partition(finalists, [&, leader = finalists[0]](size_t arm) {
    const Effect effect = benchmark.effect(arm, leader);
    return effect.verdict != Verdict::Loss && effect.gain.value > -kWidestTie;
  });
  const auto earliest = std::min_element(finalists.begin(), behind.begin());
  std::rotate(finalists.begin(), earliest, earliest + 1);
  if (finalists.size() > kFinalists) finalists.erase(finalists.begin() + kFinalists, finalists.end());
  return finalists;
}

}  // namespace

bool counts_compile_time(const Objective& objective) { return objective.cost(1, 1) != objective.cost(2, 1); }

Effect ab_test(Memo& memo, const Objective& objective, const Config& base, const Config& config,
               std::string_view purpose) {
  constexpr size_t kRoundsBetweenLooks = 8;
  constexpr size_t kUsualRounds = 40;
  constexpr size_t kMostRounds = 96;
  PairedBenchmark benchmark(memo, objective, purpose, {base, config});
  while (benchmark.rounds() < kMostRounds) {
    benchmark.run_round(true);
    if (benchmark.rounds() % kRoundsBetweenLooks != 0) continue;
    const Estimate gain = benchmark.gain(1, 0, kVerySure);
    // On a noisy machine even a large gain takes long to show, and only a large one is worth the wait.
    const double wanted = benchmark.rounds() < kUsualRounds ? kSmallestGain : kWidestTie;
    const bool has_faded = benchmark.rounds() > kRoundsBetweenLooks && gain.value < wanted;
    if (gain.low > 0 || has_faded || is_hopeless(benchmark, 1)) break;
  }
  return benchmark.effect(1);
}

std::optional<Trial> find_winner(Memo& memo, const Objective& objective, const Config& base,
                                 std::span<Trial* const> trials) {
  constexpr size_t kMostRounds = 24;
  std::vector<Config> configs{base};
  for (const Trial* trial : trials) configs.push_back(base.with(trial->passes));
  PairedBenchmark benchmark(memo, objective, "heat", configs);
  for (size_t left = trials.size(); left > 0 && benchmark.rounds() < kMostRounds;) {
    benchmark.run_round(counts_compile_time(objective));
    if (benchmark.rounds() < kFewestSamples) continue;
    eliminate(benchmark);
    left = benchmark.ranked_arms().size();
    if (left == 1 && !finalists_of(benchmark).empty()) break;
  }

  std::vector<size_t> finalists = finalists_of(benchmark);
  for (size_t arm = 1; arm < configs.size(); ++arm) {
    const Effect& effect = trials[arm - 1]->effect = benchmark.effect(arm);
    if (effect.verdict == Verdict::Gain && std::ranges::count(finalists, arm) == 0) finalists.push_back(arm);
  }
  for (const size_t arm : finalists) {
    Trial& trial = *trials[arm - 1];
    trial.effect = ab_test(memo, objective, base, configs[arm]);
    if (trial.effect.verdict == Verdict::Gain) return trial;
  }
  return std::nullopt;
}

size_t samples_for(size_t trials) { return trials == 0 ? 0 : 11 * trials + 60; }

}  // namespace graphopt::tools
