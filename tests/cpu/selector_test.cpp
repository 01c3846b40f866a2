#include <gmock/gmock.h>

#include <algorithm>

#include "base/format.h"
#include "common/expectations.h"
#include "common/graphs.h"

namespace graphopt::test {
namespace {

using testing::Not;
using testing::StartsWith;

StepReport step_for(int channels, int side, int kernel, const SessionOptions& options = {}, int groups = 1) {
  const ir::Graph graph = parse_graph(text(R"(
    input %x: float32[1,{0},{1},{1}]
    %y = Conv(%x, float32[{0},{2},{3},{3}]{{...}}) {{auto_pad="SAME_UPPER", group={4}}}
    output %y)",
                                           channels, side, channels / groups, kernel, groups));
  const std::vector<StepReport> steps = compile(graph, options)->inspect().steps;
  return *std::ranges::find(steps, "Conv", &StepReport::op);
}

// Only where the lead is so wide that no processor's sizes can change it.
TEST(KernelSelection, TakesEachAlgorithmInItsOwnRegion) {
  const StepReport usual = step_for(64, 56, 3, {.threads = 1});
  EXPECT_THAT(usual.algorithm, StartsWith("winograd"));
  EXPECT_EQ(usual.choice, "estimated");
  EXPECT_LT(usual.remaining_multiply_adds, usual.multiply_adds / 2);
  EXPECT_THAT(step_for(256, 1, 3, {.threads = 1}).algorithm, Not(StartsWith("winograd")));
  EXPECT_EQ(step_for(64, 56, 3, {.threads = 1}, 64).algorithm, "depthwise");
  EXPECT_EQ(step_for(16, 64, 15, {.threads = 1}).algorithm, "fft");
}

TEST(KernelSelection, TakesAForcedAlgorithmWhereverItApplies) {
  for (const std::string& name : available_algorithms()) {
    const StepReport step =
        step_for(16, 6, 3, {.forced_algorithm = name}, name == "paired" || name == "strassen" ? 1 : 16);
    EXPECT_EQ(step.algorithm, name);
    EXPECT_EQ(step.choice, "forced");
  }
  EXPECT_EQ(step_for(16, 6, 3, {.forced_algorithm = "Winograd_4x4"}).algorithm, "winograd_4x4");
  EXPECT_EQ(step_for(16, 6, 1, {.forced_algorithm = "fft"}).choice, "estimated");
}

TEST(KernelSelection, AvoidsForbiddenAlgorithmsButAlwaysHasTheDirectOne) {
  SessionOptions options{.forbidden_algorithms = {"paired", "strassen"}};  // They have no depthwise form.
  for (size_t left = available_algorithms().size() - 2; left > 1; --left) {
    options.forbidden_algorithms.push_back(step_for(16, 12, 3, options, 16).algorithm);
    EXPECT_THAT(options.forbidden_algorithms,
                Not(testing::Contains(step_for(16, 12, 3, options, 16).algorithm)));
  }
  EXPECT_EQ(step_for(16, 12, 3, {.forbidden_algorithms = available_algorithms()}).algorithm, "direct");
}

TEST(KernelSelection, RefusesAWrongAlgorithm) {
  EXPECT_THAT([] { step_for(4, 4, 3, {.forced_algorithm = "winograd"}); },
              fails_with(ErrorCode::InvalidArgument,
                         "there are depthwise, direct, fft, lowering, paired, strassen, winograd_2x2"));
  const SessionOptions contradiction{.forced_algorithm = "direct", .forbidden_algorithms = {"direct"}};
  EXPECT_THAT([&] { step_for(4, 4, 3, contradiction); },
              fails_with(ErrorCode::InvalidArgument, "both forced and forbidden"));
}

}  // namespace
}  // namespace graphopt::test
