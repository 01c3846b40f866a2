#include <graphopt/graphopt.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>

#include "base/format.h"
#include "platform/weight_memory.h"
#include "runtime/load.h"
#include "simulation/replay.h"

// Simulates a model on more threads than the machine has, and prints the result as JSON.
//
//   graphopt_bench_scaling MODEL FEED ROUNDS     FEED is a folder with input_0.npy and so on
//
// The model is compiled for 2 and for 16 threads, and each task is timed on one core in a real run. The
// executor's policy is then replayed with those times, and with the costs in simulation/machine.h. The real
// two-thread time is measured only to judge the prediction.

namespace graphopt::simulation {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kManyThreads = 16;

double in_milliseconds(double microseconds) { return microseconds / 1000; }

std::unique_ptr<runtime::Program> load(const std::string& path, int threads) {
  const ScopedWeightPages pages;
  return runtime::load_program(artifact::ModelFile(path), {.threads = threads});
}

/// Of a run after another, which has brought the caches and the workers to their usual state.
double time_warm_run(const runtime::Program& program, const NamedTensors& inputs) {
  std::vector<Tensor> outputs;
  program.run(inputs, outputs);
  const auto start = Clock::now();
  program.run(inputs, outputs);
  return microseconds_between(start, Clock::now());
}

Json describe(const Machine& machine) {
  return {{"two_thread_barrier_us", machine.two_thread_barrier},
          {"sixteen_thread_barrier_us", machine.barrier(kManyThreads)},
          {"line_transfer_us", machine.line_transfer},
          {"wake_latency_us", machine.wake_latency},
          {"wake_call_us", machine.wake_call},
          {"foreign_megabyte_us", machine.foreign_byte * 1e6},
          {"slowdown", machine.slowdown},
          {"dram_alone_gb_s", machine.dram_alone / 1000},
          {"dram_together_gb_s", machine.dram_together / 1000}};
}

Json worst_steps(const Recording& recording, const Prediction& prediction) {
  constexpr size_t kListed = 10;
  const auto loss = [&](size_t step) { return prediction.steps[step] - prediction.even_steps[step]; };
  std::vector<size_t> order(recording.steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), loss);
  order.resize(std::min(order.size(), kListed));
  Json steps = Json::array();
  for (const size_t step : order) {
    std::vector<size_t> tasks;
    for (const TimedJob& job : recording.jobs) {
      if (job.step == step) tasks.push_back(job.in_order.size());
    }
    steps.push_back({{"step", step},
                     {"name", recording.steps[step].name},
                     {"tasks", tasks},
                     {"ms", in_milliseconds(prediction.steps[step])},
                     {"lost_ms", in_milliseconds(loss(step))}});
  }
  return steps;
}

Json simulate(const Recording& recording, const Machine& machine, size_t threads, double one_thread) {
  const Prediction prediction = replay(recording, machine, threads);
  return {{"predicted_ms", in_milliseconds(prediction.total())},
          {"predicted_speedup", one_thread / prediction.total()},
          {"parallel_phases", recording.jobs.size()},
          {"parts_ms",
           {{"tasks", in_milliseconds(prediction.tasks)},
            {"imbalance", in_milliseconds(prediction.imbalance)},
            {"serial", in_milliseconds(prediction.serial)},
            {"barriers", in_milliseconds(prediction.barriers)},
            {"between_cores", in_milliseconds(prediction.between_cores)},
            {"dram", in_milliseconds(prediction.dram)}}},
          {"worst_steps", worst_steps(recording, prediction)}};
}

Json report(const std::string& model, const std::string& feed, int rounds) {
  const Machine machine = Machine::measure();
  const auto for_one = load(model, 1);
  const auto for_two = load(model, 2);
  const auto for_many = load(model, kManyThreads);
  NamedTensors inputs;
  for (const TensorInfo& input : for_one->interface().inputs())
    inputs.emplace_back(input.name, load_npy(text("{}/input_{}.npy", feed, inputs.size())));

  // They take turns, so that a drift of the machine's speed affects all alike.
  std::vector<double> on_one;
  std::vector<double> on_two;
  Recorder two(*for_two, inputs);
  Recorder many(*for_many, inputs);
  for (int round = 0; round < rounds; ++round) {
    on_one.push_back(time_warm_run(*for_one, inputs));
    on_two.push_back(time_warm_run(*for_two, inputs));
    two.add_round();
    many.add_round();
  }
  const double one_thread = median(on_one);
  return {{"one_thread_ms", in_milliseconds(one_thread)},
          {"measured_two_threads_ms", in_milliseconds(median(on_two))},
          {"two_threads", simulate(two.recording(), machine, 2, one_thread)},
          {"sixteen_threads", simulate(many.recording(), machine, kManyThreads, one_thread)},
          {"machine", describe(machine)}};
}

}  // namespace
}  // namespace graphopt::simulation

int main(int argc, char** argv) try {
  if (argc != 4 || std::stoi(argv[3]) < 1) {
    std::cerr << "usage: graphopt_bench_scaling MODEL FEED ROUNDS\n";
    return 2;
  }
  std::cout << graphopt::simulation::report(argv[1], argv[2], std::stoi(argv[3])).dump(1) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
