#include "simulation/recording.h"

#include <algorithm>

#include "base/fail.h"
#include "ir/fused.h"
#include "runtime/reports/profiler.h"
#include "simulation/machine.h"
#include "threading/parallel_for.h"
#include "threading/shares.h"

namespace graphopt::simulation {
namespace {

double bytes_read_of(const ir::Constant& constant) {
  size_t bytes = 0;
  for (const auto& [key, weight] : constant.prepacked_weights()) bytes = std::max(bytes, weight.size);
  return static_cast<double>(bytes > 0 ? bytes : constant.type().byte_size());
}

void count_bytes(const target::Operands& operands, TimedStep& step) {
  const auto result_bytes = static_cast<double>(operands.output().byte_size());
  const bool is_gemm_like = main_op(operands.node().op()).traits().gemm_like;
  for (size_t i = 0; i < operands.node().inputs().size(); ++i) {
    if (!operands.has(i)) continue;
    if (const ir::ConstantPtr& constant = operands.node().input(i)->constant()) {
      // Of a table, such as an embedding's, only some rows are read.
      const bool is_whole = is_gemm_like || !constant->prepacked_weights().empty();
      step.weight_bytes +=
          is_whole ? bytes_read_of(*constant) : std::min(bytes_read_of(*constant), result_bytes);
    } else {
      step.input_bytes += static_cast<double>(operands.input(i).byte_size());
    }
  }
}

}  // namespace

Recorder::Recorder(const runtime::Program& program, const NamedTensors& inputs)
    : program_(program), inputs_(inputs) {
  run(/*reuses_scratch=*/true);
  describe_steps();
}

Recorder::RunTimes Recorder::run(bool reuses_scratch, runtime::Trace* trace) {
  RunTimes times;
  const auto start = Clock::now();
  const auto now = [&] { return microseconds_between(start, Clock::now()); };
  const auto run_shares_in_turn = [&](Job& job, size_t threads) {
    JobTimes& own = times.jobs.emplace_back(JobTimes{threads, now(), 0, {}});
    own.tasks.resize(job.count());
    const Shares shares(job.count(), threads);
    const Job::Scope scope(job);
    for (size_t share = 0; share < shares.count(); ++share) {
      for (size_t index = shares.begin(share); index < shares.end(share); ++index) {
        const double begin = now();
        job.run_task(index, reuses_scratch && index > shares.begin(share) ? index - 1 : Job::kNoTask, 0);
        own.tasks[index] = now() - begin;
      }
    }
    own.end = now();
  };
  const JobRunner runner = run_shares_in_turn;
  divert_jobs(&runner);
  program_.run(inputs_, outputs_, {}, trace);
  divert_jobs(nullptr);
  times.end = now();
  return times;
}

/// A job belongs to the step in whose time its middle lies.
void Recorder::describe_steps() {
  std::vector<const Tensor*> ordered;
  program_.interface().bind(inputs_, ordered);
  std::vector<const Shape*> shapes(ordered.size());
  std::ranges::transform(ordered, shapes.begin(), [](const Tensor* input) { return &input->shape(); });
  const runtime::Preview preview = program_.model().preview(shapes);
  if (preview.size() != 1 || !preview[0].plan.compiled)
    fail(ErrorCode::Unsupported, "the simulation needs a model of one plan");

  runtime::Trace trace(1);
  const RunTimes times = run(/*reuses_scratch=*/true, &trace);
  std::vector<double> ends;
  for (const StepReport& report : std::move(trace).steps()) {
    TimedStep step{text("{} {} ({})", report.op, report.output, report.kernel), 1000 * report.milliseconds};
    count_bytes(preview[0].plan.binding->operands(ends.size()), step);
    ends.push_back((ends.empty() ? 0 : ends.back()) + step.serial);
    outline_.steps.push_back(std::move(step));
  }
  for (const JobTimes& job : times.jobs) {
    const size_t step =
        std::lower_bound(ends.begin(), ends.end() - 1, (job.begin + job.end) / 2) - ends.begin();
    outline_.jobs.push_back({.threads = job.threads, .step = step});
    double& serial = outline_.steps[step].serial;
    serial = std::max(serial - (job.end - job.begin), 0.0);
  }
}

void Recorder::add_round() {
  from_scratch_.push_back(run(/*reuses_scratch=*/false));
  in_order_.push_back(run(/*reuses_scratch=*/true));
}

Recording Recorder::recording() const {
  const auto median_over = [](const std::vector<RunTimes>& runs, const auto& time_in) {
    std::vector<double> times(runs.size());
    std::ranges::transform(runs, times.begin(), time_in);
    return median(std::move(times));
  };
  const auto end_of_jobs = [](const RunTimes& run, size_t count) {
    return count == 0 ? 0 : run.jobs.at(count - 1).end;
  };
  Recording recording = outline_;
  for (size_t j = 0; j < recording.jobs.size(); ++j) {
    TimedJob& job = recording.jobs[j];
    job.serial_before = median_over(
        in_order_, [&](const RunTimes& run) { return run.jobs.at(j).begin - end_of_jobs(run, j); });
    for (size_t task = 0; task < in_order_.at(0).jobs.at(j).tasks.size(); ++task) {
      const auto time_in = [&](const RunTimes& run) { return run.jobs.at(j).tasks.at(task); };
      job.in_order.push_back(median_over(in_order_, time_in));
      job.from_scratch.push_back(median_over(from_scratch_, time_in));
    }
  }
  recording.serial_after = median_over(
      in_order_, [&](const RunTimes& run) { return run.end - end_of_jobs(run, recording.jobs.size()); });
  return recording;
}

}  // namespace graphopt::simulation
