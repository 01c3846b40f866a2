#include "tools/select/contest.h"

#include <algorithm>

#include "tools/select/estimate.h"
#include "tools/select/race.h"

namespace graphopt::tools {
namespace {

/// For giving up. An error there can lose a small gain, but invents none.
constexpr double kFairlySure = 0.9;

/// For ending a duel early. Each look is a chance for noise to pass, so these must be rare.
constexpr double kVerySure = 0.999;

/// Contestants that are closer than this may be level.
constexpr double kWidestTie = 0.03;

bool is_hopeless(const Race& race, size_t entrant) {
  return race.gain(entrant, 0, kFairlySure).high < kSmallestGain;
}

/// Those leave that are clearly behind, and every few rounds all but the best half.
void thin_out(Race& race) {
  constexpr size_t kFewestKept = 4;
  const std::vector<size_t> standings = race.standings();
  const bool halves = race.rounds() > kFewestSamples && race.rounds() % kFewestSamples == 0;
  const size_t room = halves ? std::max(standings.size() / 2, kFewestKept) : SIZE_MAX;
  for (size_t place = 0; place < standings.size(); ++place) {
    const size_t entrant = standings[place];
    const bool is_beaten = race.gain(entrant, standings[0], kFairlySure).high < -kWidestTie;
    if (place >= room || is_beaten || is_hopeless(race, entrant)) race.drop(entrant);
  }
}

/// The best two that promise a gain. Of those that tie for the lead the earliest goes first, so that noise
/// does not decide between passes that can stand in for each other.
std::vector<size_t> finalists_of(const Race& race) {
  constexpr size_t kFinalists = 2;
  std::vector<size_t> finalists = race.standings();
  std::erase_if(finalists, [&](size_t entrant) { return race.effect(entrant).gain.value < kSmallestGain; });
  if (finalists.empty()) return finalists;
  const auto behind = std::ranges::stable_partition(finalists, [&, leader = finalists[0]](size_t entrant) {
    const Effect effect = race.effect(entrant, leader);
    return effect.verdict != Verdict::Loss && effect.gain.value > -kWidestTie;
  });
  const auto earliest = std::min_element(finalists.begin(), behind.begin());
  std::rotate(finalists.begin(), earliest, earliest + 1);
  finalists.resize(std::min(finalists.size(), kFinalists));
  return finalists;
}

}  // namespace

bool counts_compile_time(const Objective& objective) { return objective.cost(1, 1) != objective.cost(2, 1); }

Effect duel(Assistant& assistant, const Objective& objective, const Setting& base, const Setting& setting,
            std::string_view purpose) {
  constexpr size_t kRoundsBetweenLooks = 8;
  constexpr size_t kUsualRounds = 40;
  constexpr size_t kMostRounds = 96;
  Race race(assistant, objective, purpose, {base, setting});
  while (race.rounds() < kMostRounds) {
    race.run_round(true);
    if (race.rounds() % kRoundsBetweenLooks != 0) continue;
    const Estimate gain = race.gain(1, 0, kVerySure);
    // In a noisy spell even a large gain takes long to show, and only such a one is worth the wait.
    const double wanted = race.rounds() < kUsualRounds ? kSmallestGain : kWidestTie;
    const bool has_faded = race.rounds() > kRoundsBetweenLooks && gain.value < wanted;
    if (gain.low > 0 || has_faded || is_hopeless(race, 1)) break;
  }
  return race.effect(1);
}

std::optional<Trial> find_winner(Assistant& assistant, const Objective& objective, const Setting& base,
                                 std::span<Trial* const> trials) {
  constexpr size_t kMostRounds = 24;
  std::vector<Setting> settings{base};
  for (const Trial* trial : trials) settings.push_back(base.with(trial->passes));
  Race race(assistant, objective, "heat", settings);
  for (size_t left = trials.size(); left > 0 && race.rounds() < kMostRounds;) {
    race.run_round(counts_compile_time(objective));
    if (race.rounds() < kFewestSamples) continue;
    thin_out(race);
    left = race.standings().size();
    if (left == 1 && !finalists_of(race).empty()) break;
  }

  std::vector<size_t> finalists = finalists_of(race);
  for (size_t entrant = 1; entrant < settings.size(); ++entrant) {
    const Effect& effect = trials[entrant - 1]->effect = race.effect(entrant);
    if (effect.verdict == Verdict::Gain && std::ranges::count(finalists, entrant) == 0)
      finalists.push_back(entrant);
  }
  for (const size_t entrant : finalists) {
    Trial& trial = *trials[entrant - 1];
    trial.effect = duel(assistant, objective, base, settings[entrant]);
    if (trial.effect.verdict == Verdict::Gain) return trial;
  }
  return std::nullopt;
}

size_t samples_for(size_t trials) { return trials == 0 ? 0 : 11 * trials + 60; }

}  // namespace graphopt::tools
