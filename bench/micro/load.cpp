#include <benchmark/benchmark.h>
#include <graphopt/session.h>

#include <filesystem>
#include <string>

#include "onnx/import.h"

// Loading the files that models/export.py writes. In a process that has loaded a model before, oneDNN has its
// kernels cached; bench/compare.py measures the first load.

namespace graphopt {
namespace {

template <class Load>
void time_loading(benchmark::State& state, const std::string& name, const Load& load) {
  const std::string path = std::string(GRAPHOPT_EXPORTS_DIR) + "/" + name + ".torchscript.onnx";
  if (!std::filesystem::exists(path)) return state.SkipWithMessage("run models/export.py first");
  for ([[maybe_unused]] const auto iteration : state) benchmark::DoNotOptimize(load(path));
}

void import_only(benchmark::State& state, const char* name) {
  time_loading(state, name, [](const std::string& path) { return importer::import_file(InputFile(path)); });
}

void load_session(benchmark::State& state, const char* name) {
  time_loading(state, name, [](const std::string& path) { return Session(path, {.threads = 1}); });
}

BENCHMARK_CAPTURE(import_only, yolov8n, "yolov8n")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(import_only, resnet50, "resnet50")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(load_session, yolov8n, "yolov8n")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(load_session, resnet50, "resnet50")->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace graphopt
