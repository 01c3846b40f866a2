#pragma once

#include <graphopt/options.h>

#include <mutex>
#include <string>
#include <vector>

#include "gpu/common/lane.h"
#include "target/timings.h"

namespace graphopt::gpu {

/// Times the candidates for each convolution and product on the device, and remembers the results.
class Tuner {
 public:
  /// All three outlive it.
  Tuner(const Driver& driver, const WeightStore& weights, const SessionOptions& options);

  const target::TimingStore& timings() const { return store_; }

  /// Times what is not yet known of a placed graph.
  TuningReport tune(const ir::Graph& graph) const;

  /// Moves the fastest exact candidate to the front. Returns whether the timings name one.
  bool put_best_first(const ir::Node& node, std::vector<Candidate>& candidates) const;

 private:
  std::vector<target::Timing> measure(const ir::Node& node, Lane& lane) const;
  void describe_candidates(TuningProblem& problem) const;
  const target::Timing* winner(const std::vector<target::Timing>& timings) const;

  const Driver& driver_;
  const WeightStore& weights_;
  const SessionOptions& options_;
  double error_bound_;
  mutable std::mutex tuning_;  // Two measurements at once would disturb each other.
  mutable target::TimingStore store_;
};

}  // namespace graphopt::gpu
