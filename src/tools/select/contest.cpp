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

bool is_hopeless(const Race& race, size_t entrant) {
  return race.gain(entrant, 0, kFairlySure).high < kSmallestGain;
}

/// Every few rounds, all but the best third leave as well.
void thin_out(Race& race) {
  constexpr size_t kFewestKept = 3;
  const std::vector<size_t> standings = race.standings();
  const size_t room =
      race.rounds() % kFewestSamples == 0 ? std::max(standings.size() / 3, kFewestKept) : SIZE_MAX;
  for (size_t place = 0; place < standings.size(); ++place) {
    const size_t entrant = standings[place];
    const bool is_beaten = place > 0 && race.gain(entrant, standings[0], kFairlySure).high <= 0;
    if (place >= room || is_beaten || is_hopeless(race, entrant)) race.drop(entrant);
  }
}

}  // namespace

bool counts_compile_time(const Objective& objective) { return objective.cost(1, 1) != objective.cost(2, 1); }

Effect duel(Assistant& assistant, const Objective& objective, const Setting& base, const Setting& setting) {
  constexpr size_t kRoundsBetweenLooks = 8;
  constexpr size_t kMostRounds = 40;
  Race race(assistant, objective, "duel", {base, setting});
  while (race.rounds() < kMostRounds) {
    race.run_round(true);
    if (race.rounds() % kRoundsBetweenLooks != 0) continue;
    const Estimate gain = race.gain(1, 0, kVerySure);
    const bool has_faded = race.rounds() > kRoundsBetweenLooks && gain.value < kSmallestGain;
    if (gain.low > 0 || has_faded || is_hopeless(race, 1)) break;
  }
  return race.effect(1);
}

std::optional<Trial> find_winner(Assistant& assistant, const Objective& objective, const Setting& base,
                                 std::span<Trial* const> trials) {
  constexpr size_t kMostRounds = 20;
  constexpr size_t kFinalists = 2;
  std::vector<Setting> settings{base};
  for (const Trial* trial : trials) settings.push_back(base.with(trial->passes));
  Race race(assistant, objective, "heat", settings);
  for (size_t left = trials.size(); left > 0 && race.rounds() < kMostRounds;) {
    race.run_round(counts_compile_time(objective));
    if (race.rounds() < kFewestSamples) continue;
    thin_out(race);
    if ((left = race.standings().size()) == 1) break;
  }

  std::vector<size_t> finalists = trials.empty() ? std::vector<size_t>() : race.standings();
  finalists.resize(std::min(finalists.size(), kFinalists));
  std::erase_if(finalists, [&](size_t entrant) { return race.effect(entrant).gain.value < kSmallestGain; });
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

size_t samples_for(size_t trials) { return trials == 0 ? 0 : 6 * trials + 50; }

}  // namespace graphopt::tools
