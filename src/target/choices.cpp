#include <graphopt/tuning.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace graphopt {

// The layout passes compare each layout's best, so one choice for each decides as all the timings do.
TunedKernels TuningReport::choices() const {
  const auto rank = [](const TuningCandidate& candidate) {
    return std::pair(candidate.tuned_steps == 0, candidate.microseconds);
  };
  std::map<std::pair<std::string, std::string>, const TuningCandidate*> winners;
  for (const TuningProblem& problem : problems) {
    for (const TuningCandidate& candidate : problem.candidates) {
      if (candidate.is_dropped) continue;
      const TuningCandidate*& winner = winners[{problem.key, candidate.layout}];
      if (winner == nullptr || rank(candidate) < rank(*winner)) winner = &candidate;
    }
  }
  TunedKernels tuned{processor, threads};
  for (const auto& [place, winner] : winners) {
    const double microseconds = std::max(std::round(100 * winner->microseconds), 1.0) / 100;
    tuned.choices.push_back(
        {place.first, winner->algorithm, winner->layout, winner->block_scale, microseconds});
  }
  return tuned;
}

}  // namespace graphopt
