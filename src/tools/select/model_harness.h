#pragma once

#include <graphopt/selection.h>

#include <map>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "runtime/program.h"
#include "tools/select/graph_digest.h"
#include "tools/select/harness.h"

namespace graphopt::tools {

/// Measures a real model on this machine. It borrows the frames and the options.
class ModelHarness final : public Harness {
 public:
  /// Timings are kept in `tuning_folder`, if there is one.
  ModelHarness(std::string path, const std::vector<NamedTensors>& frames, const SelectOptions& options,
               std::string tuning_folder);

  Analysis analyze(const Config& config) override;
  Measurement measure(const Config& config, size_t round, bool runs) override;
  bool tune(const Config& config, const std::function<void()>& between) override;
  double seconds() const override { return stopwatch_.milliseconds() / 1000; }

  /// A digest of all that the measurements depend on.
  std::string subject() const;

  const runtime::Setup& setup() const { return setup_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// With no cache folder and no callback.
  SessionOptions options_for(const Config& config) const;

  Inspection inspect(const Config& config) const;

 private:
  void record_expected_outputs();
  std::string fault_in(const Session& session) const;
  Analysis analyze_or_fail(const Config& config);

  Stopwatch stopwatch_;
  std::string path_;
  const std::vector<NamedTensors>& frames_;
  const SelectOptions& options_;
  std::string tuning_folder_;
  InputShapes shapes_;

  runtime::Setup setup_;
  ir::Graph imported_;
  GraphDigester digester_;
  double tolerance_;

  std::vector<std::vector<Tensor>> expected_;  // For each checked frame. A random output's handle is empty.
  std::vector<std::string> warnings_;
  std::map<std::string, Analysis> loaded_;  // By all that decides a plan.
  TunedKernels tuned_;
};

}  // namespace graphopt::tools
