#pragma once

#include <graphopt/quantize.h>
#include <graphopt/selection.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "inputs.h"
#include "model.h"

namespace graphopt::cli {

enum class ExitStatus : uint8_t { Done = 0, Failed = 1, WrongUsage = 2 };

enum class Format : uint8_t { Tables, Json };

struct RunArguments {
  std::string output_dir;
  std::string output_format = "npy";
};

struct TestArguments {
  std::vector<std::string> folders;
  std::optional<double> rtol;
  std::optional<double> atol;
};

struct InspectArguments {
  bool graph = false;
  bool all_passes = false;
  std::string launches_file;
  std::string graph_file;
  std::string imported_file;
};

struct BenchArguments {
  std::optional<int> runs;
  double seconds = 2;
  int warmup = 3;
};

struct ProfileArguments {
  int runs = 20;
  bool all_steps = false;
  std::string report_file;
  std::string trace_file;
};

struct TuneArguments {
  std::string options_file;
  TunedKernels earlier;  ///< Those that it holds already.
};

struct SelectArguments {
  std::string output_dir;
  std::string frames;
  SelectOptions options;
};

struct OptimizeArguments {
  std::string output;
  int opset = 0;
  bool external_data = false;
  bool fold_defaults = false;
};

struct CompileArguments {
  std::string output;
};

struct QuantizeArguments {
  std::string folder;
  QuantizeOptions options;
  std::string calibration_flag;  ///< One that was given, if any.
  std::optional<int> weight_bits;
  std::optional<int64_t> block_size;
};

struct VerifyArguments {
  std::string baseline = "reference";
  std::optional<double> tolerance;
};

/// Everything that a command line can say. Each command reads its part.
struct Arguments {
  Format format = Format::Tables;
  std::string model_path;
  ModelOptions model;
  InputOptions inputs;

  RunArguments run;
  TestArguments test;
  InspectArguments inspect;
  BenchArguments bench;
  ProfileArguments profile;
  TuneArguments tune;
  SelectArguments select;
  OptimizeArguments optimize;
  CompileArguments compile;
  QuantizeArguments quantize;
  VerifyArguments verify;
};

/// What `optimize` and `quantize` share.
OptimizeOptions optimize_options(const Arguments& arguments);

/// `tune -o FILE` updates an options file that exists, and so starts from its options.
void start_from_output(const std::string& path, Arguments& arguments);

ExitStatus run_command(const Arguments& arguments);
ExitStatus test_command(const Arguments& arguments);
ExitStatus inspect_command(const Arguments& arguments);
ExitStatus passes_command(const Arguments& arguments);
ExitStatus bench_command(const Arguments& arguments);
ExitStatus profile_command(const Arguments& arguments);
ExitStatus tune_command(const Arguments& arguments);
ExitStatus select_passes_command(const Arguments& arguments);
ExitStatus optimize_command(const Arguments& arguments);
ExitStatus quantize_command(const Arguments& arguments);
ExitStatus compile_command(const Arguments& arguments);
ExitStatus verify_command(const Arguments& arguments);

}  // namespace graphopt::cli
