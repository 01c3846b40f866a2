#pragma once

#include <graphopt/report.h>

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <absl/functional/function_ref.h>
#include "target/backend.h"

namespace graphopt::runtime {

/// The times of the steps in some runs. A step in a loop counts once, with the sum over a run.
class Trace {
 public:
  explicit Trace(int runs) : runs_(runs) {}

  /// `part` and `number` identify the step.
  void add(const void* part, size_t number, StepReport step, double milliseconds);

  /// Of all steps so far.
  double milliseconds() const { return total_; }

  void end_run() { ++run_; }

  /// In the order in which they first ran, with their median times.
  std::vector<StepReport> steps() &&;

 private:
  struct Entry {
    StepReport report;
    size_t first_run;
    std::vector<double> times;
  };

  size_t runs_;
  size_t run_ = 0;
  double total_ = 0;
  std::map<std::tuple<const void*, size_t, std::string>, size_t> numbers_;
  std::vector<Entry> entries_;
};

/// Sums up `runs` calls of `run`, after one to warm up.
Profile profile_runs(const target::Backend& backend, int runs, absl::FunctionRef<void(Trace&)> run);

}  // namespace graphopt::runtime
