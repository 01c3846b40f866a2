#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/program.h"

// A model that is compiled for many threads, run on one, and timed task by task. Times are in microseconds.

namespace graphopt::simulation {

/// A phase that the executor would run in parallel, or a parallel loop of oneDNN's.
struct TimedJob {
  size_t threads;
  size_t step = 0;

  /// Since the job before: small steps, `begin`s, serial parts of opaque steps, and the executor itself.
  double serial_before = 0;

  /// Each task after its neighbour in the same share. Every share prepares its own scratch memory.
  std::vector<double> in_order;

  /// Each task with nothing to reuse, as when it is stolen.
  std::vector<double> from_scratch;
};

struct TimedStep {
  std::string name;
  double serial = 0;
  double input_bytes = 0;
  double weight_bytes = 0;  ///< As they are prepacked.
};

struct Recording {
  std::vector<TimedStep> steps;
  std::vector<TimedJob> jobs;
  double serial_after = 0;
};

/// Collects runs of a model of one plan.
class Recorder {
 public:
  Recorder(const runtime::Program& program, const NamedTensors& inputs);

  void add_round();

  /// With the median of each time.
  Recording recording() const;

 private:
  struct JobTimes {
    size_t threads;
    double begin;
    double end;
    std::vector<double> tasks;
  };

  struct RunTimes {
    std::vector<JobTimes> jobs;
    double end = 0;
  };

  RunTimes run(bool reuses_scratch, runtime::Trace* trace = nullptr);
  void describe_steps();

  const runtime::Program& program_;
  const NamedTensors& inputs_;
  std::vector<Tensor> outputs_;
  Recording outline_;
  std::vector<RunTimes> in_order_;
  std::vector<RunTimes> from_scratch_;
};

}  // namespace graphopt::simulation
