#pragma once

#include <graphopt/options.h>

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "target/backend.h"
#include "target/timings.h"
#include "target/trial.h"

namespace graphopt::target {

/// One way to run a node, by the names that timings use.
struct Candidate {
  std::string algorithm;
  std::string layout;
  /// The lowest in a layout is the default. Of equal ones, the first is.
  double estimated_microseconds = 0;
  /// Whether it can turn out not to apply when it is built, so that it may have no timing.
  bool may_not_apply = false;
};

/// What a backend gives the tuner.
class Tunable {
 public:
  struct Problem {
    std::string key;                    ///< Equal for nodes that share their timings.
    std::string layout;                 ///< The one that the node has now.
    std::vector<Candidate> candidates;  ///< In all layouts that it could have.
  };

  virtual ~Tunable() = default;

  /// Nothing for a node that is not tuned.
  virtual std::optional<Problem> problem_of(const ir::Node& node) const = 0;

  /// Builds the node's candidates and checks their results.
  virtual std::unique_ptr<Trial> make_trial(const ir::Node& node) = 0;
};

/// Times the candidates for a graph's nodes on any backend, and keeps the results. Thread-safe.
class Tuner {
 public:
  /// A candidate whose error is above `error_bound` is never chosen.
  Tuner(const SessionOptions& options, TimingScope scope, double error_bound = kErrorBound);

  const TimingStore& timings() const { return store_; }

  /// The timing that wins among candidates of one layout. Null if none of them has a usable timing.
  const Timing* fastest(std::span<const Timing> timings, std::span<const Candidate> candidates) const;

  /// Times the graph's problems that the store lacks, and reports the choices with and without timings. A
  /// backend whose timings affect the layouts passes the graph that its estimates lead to, and
  /// `respecialize`, which makes the graph that the timings lead to.
  TuningReport tune(Tunable& backend, const ir::Graph& graph,
                    std::optional<absl::FunctionRef<ir::Graph()>> respecialize = {}) const;

 private:
  struct Step;

  static std::vector<Step> steps_of(const ir::Graph& graph, const Tunable& backend);
  std::vector<Timing> race(Trial& trial) const;
  std::vector<TuningCandidate> describe_candidates(const Tunable::Problem& problem) const;
  double count_choices(std::span<const Step> steps, bool use_timings, TuningReport& report) const;

  double error_bound_;
  bool retunes_;
  decltype(SessionOptions::tune_progress) progress_;
  mutable std::mutex measuring_;  // Two measurements at once would disturb each other.
  mutable TimingStore store_;
};

}  // namespace graphopt::target
