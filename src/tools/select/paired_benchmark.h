#pragma once

#include <graphopt/selection.h>

#include <string>
#include <vector>

#include "tools/select/memo.h"

namespace graphopt::tools {

inline constexpr double kConfidence = 0.99;

/// Smaller changes are as likely to come from where code and data happen to lie.
inline constexpr double kSmallestGain = 0.01;

/// Times several configs, its arms, in a new random order each round. They are compared within each round, so
/// that drift in the machine's speed cancels. Arm 0 is the base.
class PairedBenchmark {
 public:
  /// Benchmarks for different purposes share no sample. `purpose` is part of the keys in a checkpoint file,
  /// and seeds the order of the rounds.
  PairedBenchmark(Memo& memo, const Objective& objective, std::string_view purpose,
                  std::vector<Config> configs);

  /// Measures the active arms. Equal plans are run once; `compiles_each` still loads them all.
  void run_round(bool compiles_each);

  size_t rounds() const { return arms_.front().samples.size(); }

  void drop(size_t arm) { arms_[arm].is_active = false; }

  /// The active arms without the base, the best first.
  std::vector<size_t> ranked_arms() const;

  /// The share of the objective that one arm saves against another.
  Estimate gain(size_t arm, size_t against, double confidence) const;

  Effect effect(size_t arm, size_t against = 0) const;

  /// Its own cost, with each round's drift taken out. No arm may have been dropped.
  Estimate cost(size_t arm, const Objective& objective) const;

 private:
  struct Arm {
    Config config;
    std::string plan;
    std::vector<Measurement> samples;
    bool is_active = true;
  };

  Estimate saving(size_t arm, size_t against, const Objective& objective, double confidence) const;

  Memo& memo_;
  Objective objective_;
  std::string name_;
  std::vector<Arm> arms_;
};

}  // namespace graphopt::tools
