#include <benchmark/benchmark.h>

#include "common/networks.h"
#include "cpu/backend.h"
#include "ir/clone.h"
#include "passes/manager.h"
#include "reference/backend.h"

namespace graphopt {
namespace {

/// The passes that run once for a session, with a free batch. The counters give each pass's milliseconds.
void optimize(benchmark::State& state, const char* name, int64_t side) {
  const ir::Graph network = test::load_network(name, {ir::Dim::symbol("batch"), 3, side, side});
  const SessionOptions options;
  const auto backend = reference::make_backend();
  for ([[maybe_unused]] const auto iteration : state) {
    state.PauseTiming();
    ir::Graph graph = ir::clone(network);
    state.ResumeTiming();
    passes::PassManager manager(graph, options, *backend);
    manager.optimize();
    for (const PassReport& report : std::move(manager).take_reports()) {
      if (report.rewrites == 0) continue;
      benchmark::Counter& counter = state.counters[report.name];
      counter = {counter.value + report.milliseconds, benchmark::Counter::kAvgIterations};
    }
  }
}

/// The passes that run for each set of input shapes, with the CPU's costs.
void specialize(benchmark::State& state, const char* name, int64_t side) {
  ir::Graph network = test::load_network(name, {1, 3, side, side});
  const SessionOptions options{.threads = 1};
  const auto backend = cpu::make_backend(options);
  passes::PassManager(network, options, *backend).optimize();
  for ([[maybe_unused]] const auto iteration : state) {
    ir::Graph graph = ir::clone(network);
    passes::PassManager(graph, options, *backend).specialize();
  }
}

BENCHMARK_CAPTURE(specialize, yolov8n, "yolov8n", 640)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(optimize, yolov8n, "yolov8n", 640)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(optimize, resnet18, "resnet18", 224)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace graphopt
