#include "target/choices.h"

#include <graphopt/tuning.h>

#include <map>
#include <utility>

namespace graphopt {
namespace {

/// Whether the cost model would pick it in its layout.
bool is_default(const TuningCandidate& candidate, const TuningProblem& problem) {
  const auto rank = [&](const TuningCandidate& other) {
    return std::pair(other.layout != candidate.layout, other.estimated_microseconds);
  };
  return candidate.block_scale == 1 &&
         std::ranges::min_element(problem.candidates, {}, rank)->algorithm == candidate.algorithm;
}

}  // namespace

// The layout passes compare each layout's best, so one choice for each decides as all the timings do.
TunedKernels TuningReport::choices() const {
  struct Winner {
    std::pair<bool, double> rank;
    const TuningCandidate* candidate = nullptr;
  };
  std::map<std::pair<std::string, std::string>, Winner> winners;
  for (const TuningProblem& problem : problems) {
    for (const TuningCandidate& candidate : problem.candidates) {
      if (candidate.is_dropped) continue;
      const std::pair rank(
          candidate.tuned_steps == 0,
          target::biased_toward_default(candidate.microseconds, is_default(candidate, problem)));
      Winner& winner = winners[{problem.key, candidate.layout}];
      if (winner.candidate == nullptr || rank < winner.rank) winner = {rank, &candidate};
    }
  }
  TunedKernels tuned{processor, threads};
  for (const auto& [place, winner] : winners) {
    const TuningCandidate& best = *winner.candidate;
    tuned.choices.push_back({place.first, best.algorithm, best.layout, best.block_scale,
                             target::rounded_time(best.microseconds)});
  }
  return tuned;
}

}  // namespace graphopt
