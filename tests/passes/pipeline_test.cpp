#include "passes/pipeline.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace graphopt::test {
namespace {

void count_scheduled(const passes::Task& task, std::vector<int>& counts) {
  if (task.pass && task.run == passes::catalogue()[*task.pass].run) ++counts[*task.pass];
  for (const passes::Task& member : task.members) count_scheduled(member, counts);
}

TEST(Pipeline, SchedulesEveryPassThatWorksOnAGraph) {
  std::vector<int> counts(passes::catalogue().size());
  count_scheduled(passes::optimization_pipeline(), counts);
  count_scheduled(passes::specialization_pipeline(), counts);
  for (size_t i = 0; const passes::Pass& pass : passes::catalogue())
    EXPECT_EQ(counts[i++] > 0, pass.run != nullptr) << pass.name;
}

TEST(Pipeline, KnowsWhichEarlyPassesRunAgainForEachPlan) {
  std::vector<std::string_view> names;
  for (const passes::Pass& pass : passes::catalogue()) {
    if (pass.stage < passes::Stage::Place && runs_for_each_plan(pass)) names.push_back(pass.name);
  }
  EXPECT_THAT(names,
              testing::ElementsAre("ConstantFolding", "AttentionFusion", "LayerNormFusion", "SiblingFusion"));
}

}  // namespace
}  // namespace graphopt::test
