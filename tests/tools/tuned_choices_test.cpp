#include <graphopt/graphopt.h>

#include <random>

#include "base/format.h"
#include "common/expectations.h"
#include "common/small_network.h"
#include "target/timing_file.h"

namespace graphopt::test {
namespace {

Inspection inspect(const SessionOptions& options) {
  return load_small_network(options).inspect({{"x", {1, 16, 4, 4}}});
}

std::string plan_of(const Inspection& inspection) {
  return join(inspection.steps, "\n",
              [](const StepReport& step) { return text("{} {} {}", step.kernel, step.choice, step.output); });
}

/// Times that all lie within the margin of the cost model's pick, and near the last digit that is kept.
target::TimedProblems close_races(const TuningReport& report, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution microseconds(seed % 2 == 0 ? 1.0 : 100.0, seed % 2 == 0 ? 1.03 : 103.0);
  target::TimedProblems problems;
  for (const TuningProblem& problem : report.problems) {
    for (const TuningCandidate& each : problem.candidates)
      problems[problem.key].push_back({each.algorithm, each.layout, each.block_scale, microseconds(random)});
  }
  return problems;
}

using TunedChoices = TestWithFolder;

TEST_F(TunedChoices, GiveThePlanOfAllTheTimingsHoweverCloseTheRace) {
  const SessionOptions tuning{.threads = 1, .tune = true, .cache_dir = folder()};
  const TuningReport measured = inspect(tuning).tuning;
  ASSERT_FALSE(measured.problems.empty());
  const target::TimingScope scope{measured.processor, measured.threads};
  for (uint64_t seed = 0; seed < 24; ++seed) {
    target::write_timing_file(target::timing_file_in(folder(), scope), scope, close_races(measured, seed));
    const Inspection from_timings = inspect(tuning);
    SessionOptions travelling{.threads = 1};
    travelling.tuned = from_timings.tuning.choices();
    EXPECT_EQ(plan_of(inspect(travelling)), plan_of(from_timings)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace graphopt::test
