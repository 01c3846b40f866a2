#pragma once

#include <graphopt/options.h>

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace graphopt::target {

/// The relative L2 error that one float32 layer may have.
inline constexpr double kErrorBound = 2e-5;

/// How one candidate did on one problem.
struct Timing {
  std::string algorithm;
  std::string layout;
  double block_scale = 1;
  double microseconds = 0;
  double error = 0;
};

/// Equal for nodes that take equal times: their ops, attributes and input shapes.
std::string problem_key(const ir::Node& node);

/// The processor and thread count for which timings are valid.
struct TimingScope {
  std::string processor;
  int threads;  ///< 0 for a GPU.

  bool holds_for(const TunedKernels& tuned) const {
    return tuned.processor == processor && tuned.threads == threads;
  }
};

/// The timings for one scope and this version: those that the cache folder held at the start, those in the
/// options, and those measured since. docs/tuning.md has the file's format. Thread-safe.
class TimingStore {
 public:
  /// With no cache folder, nothing is read or kept.
  TimingStore(const SessionOptions& options, TimingScope scope);

  const TimingScope& scope() const { return scope_; }

  /// A report with the store's state and scope, and no problems.
  TuningReport report() const;

  /// Empty if there are none.
  std::vector<Timing> of(const std::string& key) const;

  /// The same for its problem_key().
  std::vector<Timing> of(const ir::Node& node) const;

  /// Whether there are timings for the node with any sizes of its varying inputs.
  bool has_any_size_of(const ir::Node& node) const;

  /// Whether they were measured in this session.
  bool is_fresh(const std::string& key) const;

  /// Also merges them into the file, so that an interrupted tuning loses nothing. If that fails, there is a
  /// warning, and the report gives the reason.
  void add(const std::string& key, const std::vector<Timing>& timings);

 private:
  void read_folder();
  void merge_into_file(const std::string& key, const std::vector<Timing>& timings) const;

  std::string folder_;
  TimingScope scope_;

  mutable std::mutex mutex_;
  std::string state_ = "off";
  std::map<std::string, std::vector<Timing>> problems_;
  std::set<std::string> fresh_;
};

}  // namespace graphopt::target
