#include "runtime/profile.h"

#include <algorithm>

namespace graphopt::runtime {
namespace {

double gflops(double multiply_adds, double milliseconds) {
  return milliseconds > 0 ? 2 * multiply_adds / (1e6 * milliseconds) : 0;
}

/// `peak` is in multiply-adds for each microsecond.
void compare_with_peak(Profile& profile, double peak) {
  profile.peak_gflops = gflops(peak, 1e-3);
  for (StepReport& step : profile.steps) {
    step.gflops = gflops(step.multiply_adds, step.milliseconds);
    if (peak == 0) continue;
    step.peak_share = gflops(step.remaining_multiply_adds, step.milliseconds) / profile.peak_gflops;
    profile.bound_milliseconds += step.remaining_multiply_adds / (1000 * peak);
  }
}

}  // namespace

Profile profile_plan(const Plan& plan, const target::Backend& backend, int runs,
                     FunctionRef<void(std::span<double>)> run) {
  std::vector<std::vector<double>> samples(plan.steps.size());
  std::vector<double> times(plan.steps.size());
  const double peak_before = backend.measure_peak();
  run(times);
  for (int i = 0; i < runs; ++i) {
    run(times);
    for (size_t step = 0; step < times.size(); ++step) samples[step].push_back(times[step]);
  }

  Profile profile;
  double in_reference = 0;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    StepReport& step = profile.steps.emplace_back(describe(plan.steps[i]));
    std::ranges::sort(samples[i]);
    step.milliseconds = samples[i][samples[i].size() / 2];
    profile.milliseconds += step.milliseconds;
    if (step.is_reference) in_reference += step.milliseconds;
  }
  if (profile.milliseconds > 0) profile.reference_share = in_reference / profile.milliseconds;
  // Other programs can only lower a measurement.
  compare_with_peak(profile, std::max(peak_before, backend.measure_peak()));
  return profile;
}

}  // namespace graphopt::runtime
