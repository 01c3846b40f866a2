#include "runtime/reports/profiler.h"

#include <algorithm>

#include "base/fail.h"

namespace graphopt::runtime {
namespace {

double gflops(double multiply_adds, double milliseconds) {
  return milliseconds > 0 ? 2 * multiply_adds / (1e6 * milliseconds) : 0;
}

/// In billions of operations a second.
double peak_of(const target::Backend& backend, target::Arithmetic arithmetic) {
  return gflops(backend.measure_peak(arithmetic), 1e-3);
}

/// Other programs can only lower a measurement, so the higher of two counts.
void raise_peaks(Profile& profile, const target::Backend& backend) {
  profile.peak_gflops = std::max(profile.peak_gflops, peak_of(backend, target::Arithmetic::Float32));
  if (std::ranges::any_of(profile.steps, &StepReport::is_integer))
    profile.integer_peak_gops =
        std::max(profile.integer_peak_gops, peak_of(backend, target::Arithmetic::Integer));
}

void compare_with_peaks(Profile& profile) {
  for (StepReport& step : profile.steps) {
    step.gflops = gflops(step.multiply_adds, step.milliseconds);
    const double peak = step.is_integer ? profile.integer_peak_gops : profile.peak_gflops;
    // No peak is measured for bfloat16, which may well pass that of float32.
    if (peak == 0 || step.output.starts_with(to_string(ElementType::BFloat16))) continue;
    step.peak_share = gflops(step.remaining_multiply_adds, step.milliseconds) / peak;
    profile.bound_milliseconds += gflops(step.remaining_multiply_adds, 1) / peak;
  }
}

}  // namespace

void Trace::add(const void* part, size_t number, StepReport step, double milliseconds) {
  const auto [found, is_new] = numbers_.try_emplace({part, number, step.op}, entries_.size());
  if (is_new) {
    entries_.push_back({std::move(step), run_, std::vector<double>(runs_)});
  } else if (Entry& entry = entries_[found->second]; entry.first_run == run_) {
    entry.report.multiply_adds += step.multiply_adds;
    entry.report.remaining_multiply_adds += step.remaining_multiply_adds;
  }
  entries_[found->second].times[run_] += milliseconds;
  total_ += milliseconds;
}

std::vector<StepReport> Trace::steps() && {
  std::vector<StepReport> steps;
  for (Entry& entry : entries_) {
    entry.report.run_milliseconds = entry.times;
    std::ranges::sort(entry.times);
    steps.emplace_back(std::move(entry.report)).milliseconds = entry.times[runs_ / 2];
  }
  return steps;
}

Profile profile_runs(const target::Backend& backend, int runs, absl::FunctionRef<void(Trace&)> run) {
  if (runs < 1) fail(ErrorCode::InvalidArgument, "a profile needs at least one run, not {}", runs);
  Trace warm_up(1);
  run(warm_up);
  Profile profile{std::move(warm_up).steps()};
  raise_peaks(profile, backend);
  Trace trace(runs);
  for (int i = 0; i < runs; ++i) {
    run(trace);
    trace.end_run();
  }

  profile.steps = std::move(trace).steps();
  double in_reference = 0;
  for (const StepReport& step : profile.steps) {
    profile.milliseconds += step.milliseconds;
    if (step.is_reference) in_reference += step.milliseconds;
  }
  if (profile.milliseconds > 0) profile.reference_share = in_reference / profile.milliseconds;
  raise_peaks(profile, backend);
  compare_with_peaks(profile);
  return profile;
}

}  // namespace graphopt::runtime
