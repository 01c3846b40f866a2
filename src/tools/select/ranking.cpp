#include "tools/select/ranking.h"

#include <algorithm>
#include <tuple>

namespace graphopt::tools {
namespace {

RankedPass follow(const std::string& pass, std::span<const Level> levels) {
  RankedPass ranked{pass};
  for (size_t number = 0; number < levels.size(); ++number) {
    const Level& level = levels[number];
    if (std::ranges::count(level.added, pass) > 0) {
      ranked.level = number;
      ranked.effect = level.effect;
      std::ranges::remove_copy(level.added, std::back_inserter(ranked.together_with), pass);
      break;
    }
    const auto trial = std::ranges::find(level.trials, Passes{pass}, &Trial::passes);
    if (trial == level.trials.end()) continue;
    if (ranked.effect.verdict == Verdict::Idle && trial->effect.verdict != Verdict::Idle)
      ranked.enabled_by = level.added;
    if (number == 0) ranked.alone = trial->effect;
    ranked.effect = trial->effect;
  }
  return ranked;
}

auto place_of(const RankedPass& pass) {
  const bool is_measured = pass.effect.rounds > 0;
  return std::tuple(pass.level == 0, pass.level, !is_measured, -pass.effect.gain.value,
                    pass.effect.verdict == Verdict::Idle);
}

}  // namespace

std::vector<RankedPass> rank_passes(const Passes& candidates, std::span<const Level> selected) {
  std::vector<RankedPass> ranking;
  ranking.reserve(candidates.size());
  for (const std::string& pass : candidates) ranking.push_back(follow(pass, selected));
  std::ranges::stable_sort(ranking, {}, place_of);
  return ranking;
}

}  // namespace graphopt::tools
