#pragma once

#include <graphopt/compile.h>
#include <graphopt/optimize.h>
#include <graphopt/quantize.h>
#include <graphopt/report.h>
#include <graphopt/session.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

// What the commands find, before it is printed as tables or as JSON.

namespace graphopt::cli {

/// Of a tensor's finite elements.
struct Statistics {
  double min = 0;
  double max = 0;
  double mean = 0;
  size_t argmax = 0;
};

struct OutputSummary {
  std::string name;
  Tensor tensor;
  std::optional<Statistics> statistics;
  size_t non_finite = 0;
  std::optional<std::string> file;
};

struct RunResult {
  std::vector<OutputSummary> outputs;
};

struct TestFailure {
  std::string code;  ///< "mismatch", or the name of an ErrorCode.
  std::string message;
};

struct TestOutcome {
  std::string path;
  std::optional<TestFailure> failure;
  double milliseconds = 0;
};

struct TestResult {
  std::vector<TestOutcome> tests;
  size_t passed = 0;
  size_t failed = 0;
};

struct InspectResult {
  std::string model;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Inspection inspection;
  bool with_graph = false;
};

/// What a measurement ran.
struct Workload {
  std::string model;
  std::string backend;
  int threads = 0;
  NamedTensors inputs;
  size_t runs = 0;
};

struct BenchResult {
  Workload workload;
  double load_ms = 0;
  double first_run_ms = 0;
  double median_ms = 0;
  double mean_ms = 0;
  double min_ms = 0;
  double p99_ms = 0;
  double max_ms = 0;
  size_t peak_memory_bytes = 0;
};

struct TuneResult {
  std::string model;
  int threads = 0;
  std::string cache_dir;
  TuningReport tuning;
};

struct CompileResult {
  std::string model;
  std::string output;
  CompileReport report;
};

struct OptimizeResult {
  std::string model;
  std::string output;
  OptimizeReport report;
};

struct QuantizeResult {
  std::string model;
  std::string output;
  QuantizeReport report;
};

struct OpTotal {
  std::string op;
  size_t steps = 0;
  double milliseconds = 0;
};

struct ProfileResult {
  Workload workload;
  Profile profile;
  std::vector<OpTotal> ops;  ///< Slowest first.
};

}  // namespace graphopt::cli
