#include "runtime/profile.h"

#include <algorithm>

namespace graphopt::runtime {

Profile profile_plan(const Plan& plan, const target::Backend& /*backend*/, int runs,
                     FunctionRef<void(std::span<double>)> run) {
  std::vector<std::vector<double>> samples(plan.steps.size());
  std::vector<double> times(plan.steps.size());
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
  return profile;
}

}  // namespace graphopt::runtime
