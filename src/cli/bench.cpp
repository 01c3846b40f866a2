#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <numeric>

#include "commands.h"
#include "json.h"
#include "stopwatch.h"
#include "text.h"
#include "workload.h"

namespace graphopt::cli {
namespace {

constexpr size_t kMinimumRuns = 10;

double time_run(const Session& session, const NamedTensors& inputs) {
  const bool gives_tensors = std::ranges::all_of(
      session.outputs(), [](const TensorInfo& info) { return info.kind == ValueKind::Tensor; });
  const Stopwatch stopwatch;
  gives_tensors ? void(session.run(inputs)) : void(session.run_values({inputs.begin(), inputs.end()}));
  return stopwatch.milliseconds();
}

std::vector<double> time_runs(const Session& session, const NamedTensors& inputs,
                              const BenchArguments& arguments) {
  for (int i = 0; i < arguments.warmup; ++i) time_run(session, inputs);

  const size_t runs = arguments.runs ? static_cast<size_t>(*arguments.runs) : kMinimumRuns;
  const double milliseconds = arguments.runs ? 0 : 1000 * arguments.seconds;
  std::vector<double> times;
  for (const Stopwatch total; times.size() < runs || total.milliseconds() < milliseconds;) {
    times.push_back(time_run(session, inputs));
  }
  return times;
}

/// getrusage() would not do: its peak survives exec, and so may be that of the program that started us.
size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

void print_tables(const BenchResult& result) {
  workload_table(result.workload).print();
  fmt::println("");
  Table table({Table::left(""), Table::right("")});
  table.add_row({"Load", describe_milliseconds(result.load_ms)});
  table.add_row({"First run", describe_milliseconds(result.first_run_ms)});
  table.add_row({"Median", describe_milliseconds(result.median_ms)});
  table.add_row({"Mean", describe_milliseconds(result.mean_ms)});
  table.add_row({"Min", describe_milliseconds(result.min_ms)});
  table.add_row({"p99", describe_milliseconds(result.p99_ms)});
  table.add_row({"Max", describe_milliseconds(result.max_ms)});
  table.add_row({"Peak memory", describe_bytes(result.peak_memory_bytes)});
  table.print();
}

}  // namespace

ExitStatus bench_command(const Arguments& arguments) {
  BenchResult result;
  const Stopwatch loading;
  const Model model(arguments.model_path, arguments.model);
  result.load_ms = loading.milliseconds();
  result.workload = make_workload(model, arguments);
  result.first_run_ms = time_run(model.session(), result.workload.inputs);

  std::vector<double> times = time_runs(model.session(), result.workload.inputs, arguments.bench);
  std::ranges::sort(times);
  const size_t runs = times.size();
  result.workload.runs = runs;
  result.median_ms = std::midpoint(times[(runs - 1) / 2], times[runs / 2]);
  result.mean_ms = std::reduce(times.begin(), times.end()) / static_cast<double>(runs);
  result.min_ms = times.front();
  result.p99_ms = times[runs - 1 - (runs / 100)];
  result.max_ms = times.back();
  result.peak_memory_bytes = peak_resident_bytes();

  arguments.format == Format::Json ? print_json(result) : print_tables(result);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
