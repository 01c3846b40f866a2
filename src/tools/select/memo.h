#pragma once

#include <graphopt/selection.h>

#include <set>
#include <string>

#include "tools/select/checkpoint.h"
#include "tools/select/harness.h"

namespace graphopt::tools {

/// Thrown instead of starting work once the time budget is spent.
struct OutOfTime {};

/// Memoizes the harness in the checkpoint, enforces the time budget and reports progress.
class Memo {
 public:
  Memo(Harness& harness, Checkpoint& checkpoint, const SelectOptions& options)
      : harness_(harness), checkpoint_(checkpoint), options_(options) {}

  Analysis analyze(const Config& config);

  /// Samples of one config are independent if they differ in benchmark or round.
  Measurement measure(const std::string& benchmark, size_t round, const Config& config, bool runs);

  bool tune(const Config& config);

  /// What follows may use the budget up to this share of it.
  void allow(double share) { share_ = share; }

  /// `samples_left` is a guess for the whole rest of the selection.
  void begin(std::string activity, size_t samples_left);

  void count_into(Selection& selection) const;

 private:
  /// Called before any work: checks for cancellation and the budget, and reports progress.
  void poll();

  Harness& harness_;
  Checkpoint& checkpoint_;
  const SelectOptions& options_;

  double share_ = 1;
  bool has_worked_ = false;
  std::string activity_;
  size_t samples_left_ = 0;
  size_t measured_ = 0;
  std::set<std::string> used_;  // The keys of samples.
  std::set<std::string> plans_;
};

/// Short, and equal only for equal configs.
std::string key_of(const Config& config);

}  // namespace graphopt::tools
