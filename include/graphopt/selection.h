#pragma once

#include <graphopt/export.h>
#include <graphopt/options.h>
#include <graphopt/session.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Which passes are worth their compile time, for one model on this machine. Compile time lasts from opening
// the file until a run can start, with no cache.

namespace graphopt {

/// What a selection lowers.
struct GRAPHOPT_API Objective {
  enum class Kind {
    Inference,
    Compile,
    Composite,  ///< compile ^ compile_weight x inference ^ inference_weight; its inverse is the score.
    Total,      ///< compile + runs x inference.
  };

  Kind kind = Kind::Inference;

  /// Only their ratio counts.
  double compile_weight = 1;
  double inference_weight = 1;

  double runs = 1;

  double cost(double compile_milliseconds, double inference_milliseconds) const;
};

/// "inference time", "compile time + 100 runs" and so on.
GRAPHOPT_API std::string to_string(const Objective& objective);

struct SelectionProgress {
  std::string activity;  ///< As in "level 2: timing 9 passes".
  double seconds = 0;
  double seconds_left = 0;  ///< A guess, as the number of levels is not known beforehand.
};

struct SelectOptions {
  /// Its passes are the candidates. Its cache folder serves the tuning alone.
  SessionOptions session;
  Objective objective;

  /// Whether the selected passes' kernels are tuned at the end.
  bool tune = true;

  /// The time budget. A measurement that has begun is finished.
  std::optional<double> seconds;

  /// A file that keeps every measurement, so that a selection that was stopped goes on where it was. It is
  /// removed at the end, and begun anew for another model, other options or another machine.
  std::string journal;

  /// The relative L2 error by which an output may differ from that with no pass. The default is
  /// verify_model()'s.
  std::optional<double> tolerance;

  /// A flag that any thread may set. The selection then throws ErrorCode::Cancelled.
  const std::atomic<bool>* cancel = nullptr;

  std::function<void(const SelectionProgress&)> progress;
};

/// A measured value with its 99% confidence interval.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

enum class Verdict {
  Gain,
  None,  ///< The interval holds zero, or the change is below 1%.
  Loss,
  Idle,   ///< The plan stays the same.
  Wrong,  ///< An output differs, or the model no longer compiles.
  Unmeasured,
};

/// "gain", "none", "loss", "idle", "wrong" or "unmeasured".
GRAPHOPT_API std::string_view to_string(Verdict verdict);

/// What adding passes to a set does. Each gain is the share that is saved: 0.25 is a quarter less.
struct Effect {
  Verdict verdict = Verdict::Unmeasured;
  size_t rounds = 0;  ///< Without any, the estimates are empty.
  Estimate gain;      ///< Of the objective.
  Estimate inference_gain;
  Estimate compile_gain;
  std::string fault;  ///< Why it is wrong.
};

struct Trial {
  std::vector<std::string> passes;
  Effect effect;
};

/// A point on the way from no pass to all.
struct Level {
  std::vector<std::string> added;  ///< None at the start; several where none of them gains alone.
  size_t passes = 0;               ///< How many are on.

  /// After the last level with a gain come the other passes that change the plan, and then all the rest.
  bool is_selected = false;

  /// Against the level before. For a selected level it was measured apart from the timings that picked it.
  Effect effect;

  /// What was tried on top of it.
  std::vector<Trial> trials;

  // From timing all levels in turn; empty if Selection::curve_rounds is 0.
  Estimate inference_milliseconds;
  Estimate compile_milliseconds;
  Estimate score;  ///< The composite score, over that of the best level.
};

struct RankedPass {
  std::string name;
  size_t level = 0;  ///< At which it was selected; 0 if it was not.

  /// At its level, or else on top of the selected passes.
  Effect effect;
  Effect alone;

  std::vector<std::string> together_with;  ///< The others of its level.
  std::vector<std::string> enabled_by;     ///< Until these were on, it left the plan as it was.

  // With all candidates on.
  size_t rewrites = 0;
  double milliseconds = 0;
};

struct Selection {
  std::string model;
  std::string machine;
  int threads = 0;
  Objective objective;

  std::vector<RankedPass> ranking;  ///< Every candidate, the most useful first.
  std::vector<Level> levels;
  size_t curve_rounds = 0;

  /// Of the tuned kernels, which are kept unless they are a loss or wrong.
  Effect tuning;

  /// With the selected passes. If time ran out before they were known, every pass stays on that was not
  /// found wrong.
  SessionOptions options;

  bool is_complete = false;
  double seconds = 0;
  size_t plans = 0;         ///< Different ones, each of which was checked.
  size_t measurements = 0;  ///< Loads that were timed,
  size_t resumed = 0;       ///< and how many of them came from the journal.
  std::vector<std::string> warnings;
};

/// Starts with no pass, and at each level adds the one that lowers the objective most. The frames must have
/// equal shapes; the rounds take them in turn. docs/tuning.md has the method.
GRAPHOPT_API Selection select_passes(const std::string& path, const std::vector<NamedTensors>& frames,
                                     const SelectOptions& options = {});

GRAPHOPT_API std::string to_json(const Selection& selection);

/// The ranking.
GRAPHOPT_API std::string to_csv(const Selection& selection);

/// Inference time, compile time and score against the number of passes.
GRAPHOPT_API std::string to_svg(const Selection& selection);

}  // namespace graphopt
