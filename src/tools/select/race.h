#pragma once

#include <graphopt/selection.h>

#include <string>
#include <vector>

#include "tools/select/assistant.h"

namespace graphopt::tools {

inline constexpr double kConfidence = 0.99;

/// Smaller changes are as likely to come from where code and data happen to lie.
inline constexpr double kSmallestGain = 0.01;

/// Settings that take turns, in a new order each round. They are compared within each round, so that a
/// machine that drifts slows all alike. The first is the base.
class Race {
 public:
  /// Races for different purposes share no sample.
  Race(Assistant& assistant, const Objective& objective, std::string_view purpose,
       std::vector<Setting> settings);

  /// Measures those that are still in. Equal plans are run once; `compiles_each` still loads them all.
  void run_round(bool compiles_each);

  size_t rounds() const { return entrants_.front().samples.size(); }

  void drop(size_t entrant) { entrants_[entrant].is_in = false; }

  /// Those that are still in, without the base; the best first.
  std::vector<size_t> standings() const;

  /// The share of the objective that an entrant saves against another.
  Estimate gain(size_t entrant, size_t against, double confidence) const;

  Effect effect(size_t entrant, size_t against = 0) const;

  /// Its own cost, with each round's drift taken out. No entrant may have been dropped.
  Estimate cost(size_t entrant, const Objective& objective) const;

 private:
  struct Entrant {
    Setting setting;
    std::string plan;
    std::vector<Measurement> samples;
    bool is_in = true;
  };

  Estimate saving(size_t entrant, size_t against, const Objective& objective, double confidence) const;

  Assistant& assistant_;
  Objective objective_;
  std::string name_;
  std::vector<Entrant> entrants_;
};

}  // namespace graphopt::tools
