#include "simulation/replay.h"

#include <graphopt/thread_pool.h>

#include <algorithm>
#include <numeric>

#include "cpu/select/processor.h"
#include "threading/team.h"

namespace graphopt::simulation {
namespace {

/// The threads of a parallel region. Each has its own clock, which stands where it last did something.
class SimulatedTeam {
 public:
  SimulatedTeam(const Machine& machine, size_t threads) : machine_(machine), clocks_(threads) {}

  /// Returns when the last task of a job ends.
  double run(const TimedJob& job, double start) {
    wake(job.threads, start);
    const Shares shares(job.in_order.size(), job.threads);
    std::vector<size_t> cursors(shares.count());
    for (size_t share = 0; share < shares.count(); ++share) cursors[share] = shares.begin(share);
    std::vector<Runner> runners(job.threads);
    for (size_t thread = 0; thread < job.threads; ++thread) runners[thread].thread = thread;

    double end = start;
    while (!runners.empty()) {
      const auto runner =
          std::ranges::min_element(runners, {}, [&](const Runner& r) { return clocks_[r.thread]; });
      const std::optional<size_t> share = shares.visit(runner->thread, runner->turn);
      if (!share) {
        runners.erase(runner);
      } else if (cursors[*share] == shares.end(*share)) {
        ++runner->turn;
      } else {
        const size_t task = cursors[*share]++;
        const bool is_in_order = task == shares.begin(*share) || task - 1 == runner->previous;
        double& clock = clocks_[runner->thread];
        clock += machine_.slowdown * (is_in_order ? job.in_order : job.from_scratch)[task];
        clock += runner->turn > 0 ? machine_.line_transfer : 0;
        runner->previous = task;
        end = std::max(end, clock);
      }
    }
    return end;
  }

 private:
  struct Runner {
    size_t thread = 0;
    size_t turn = 0;
    size_t previous = Job::kNoTask;
  };

  /// Sets the clocks to when the threads can start. One that has slept waits for its parent in the tree.
  void wake(size_t threads, double start) {
    const auto spin = static_cast<double>(ThreadPoolOptions().spin.count());
    clocks_[0] = start;
    for (size_t thread = 1; thread < threads; ++thread) {
      double& parent = clocks_[(thread - 1) / Team::kChildren];
      if (start - clocks_[thread] > spin) {
        clocks_[thread] = parent + machine_.wake_latency;
        parent += machine_.wake_call;
      } else {
        clocks_[thread] = std::max(clocks_[thread], start);
      }
    }
  }

  const Machine& machine_;
  std::vector<double> clocks_;
};

/// The bytes that a thread fetches from other cores, which one core would have had in its own cache. A step
/// is cut along its larger operand, so every thread reads all of the smaller one. Nothing is credited to
/// tasks that stay on their thread from step to step, nor to the larger cache that many cores have together.
double foreign_bytes(const TimedStep& step, size_t threads) {
  const auto count = static_cast<double>(threads);
  const double read =
      step.input_bytes < step.weight_bytes ? step.input_bytes : step.weight_bytes + step.input_bytes / count;
  return std::min(read, static_cast<double>(cpu::processor().l2_bytes)) * (count - 1) / count;
}

}  // namespace

Prediction replay(const Recording& recording, const Machine& machine, size_t threads) {
  const auto count = static_cast<double>(threads);
  Prediction prediction{.serial = recording.serial_after};
  for (const TimedStep& step : recording.steps) {
    prediction.steps.push_back(step.serial);
    prediction.even_steps.push_back(step.serial / count);
  }

  SimulatedTeam team(machine, threads);
  std::vector<size_t> step_threads(recording.steps.size(), 1);
  double now = 0;
  for (const TimedJob& job : recording.jobs) {
    now += job.serial_before;
    const double span = team.run(job, now) - now;
    const double barrier = machine.barrier(job.threads);
    const double even = std::reduce(job.in_order.begin(), job.in_order.end()) / count;
    now += span + barrier;
    prediction.serial += job.serial_before;
    prediction.tasks += machine.slowdown * even;
    prediction.imbalance += span - machine.slowdown * even;
    prediction.barriers += barrier;
    prediction.steps[job.step] += span + barrier;
    prediction.even_steps[job.step] += even;
    step_threads[job.step] = std::max(step_threads[job.step], job.threads);
  }

  for (size_t i = 0; i < recording.steps.size(); ++i) {
    if (step_threads[i] == 1) continue;
    const double between_cores = machine.foreign_byte * foreign_bytes(recording.steps[i], step_threads[i]);
    const double dram = machine.dram_contention(recording.steps[i].weight_bytes, step_threads[i]);
    prediction.between_cores += between_cores;
    prediction.dram += dram;
    prediction.steps[i] += between_cores + dram;
  }
  return prediction;
}

}  // namespace graphopt::simulation
