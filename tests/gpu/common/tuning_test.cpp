#include <gmock/gmock.h>

#include "backend_test.h"

// The tuner checks each candidate against the reference, so a tensor that it lays out wrongly drops them all.

namespace graphopt::test {
namespace {

class TunedNodes : public BackendTest {
 protected:
  /// Tunes a graph, holds its result to the reference, and returns the keys of its problems.
  static std::vector<std::string> tune(std::string_view source, Precision precision = Precision::Float32,
                                       double tolerance = kLayerTolerance) {
    const ir::Graph graph = parse_graph(source);
    const auto program = compile(graph, {.backend = GetParam(), .precision = precision, .tune = true});
    EXPECT_EQ(disagreement(*program, graph, random_inputs(graph), tolerance), "");
    const Inspection inspection = program->inspect();
    std::vector<std::string> keys;
    for (const TuningProblem& problem : inspection.tuning.problems) {
      keys.push_back(problem.key);
      EXPECT_FALSE(problem.candidates.empty()) << problem.key;
      for (const TuningCandidate& candidate : problem.candidates) {
        EXPECT_TRUE(!candidate.is_dropped || !candidate.algorithm.starts_with("generated"))
            << candidate.algorithm << " on " << problem.key;
      }
    }
    for (const StepReport& step : inspection.steps)
      EXPECT_TRUE(step.multiply_adds == 0 || step.choice == "tuned") << step.op;
    return keys;
  }
};

TEST_P(TunedNodes, MayBeAttentionWithAMask) {
  EXPECT_THAT(tune(R"(
    input %q: float32[1,2,11,8]
    input %k: float32[1,2,8,13]
    input %v: float32[1,2,13,8]
    input %mask: float32[1,1,11,13]
    %y = Attention(%q, %k, %v, %mask)
    output %y)"),
              testing::ElementsAre(testing::StartsWith("Attention")));
}

TEST_P(TunedNodes, MayBeStoredAsBFloat16) {
  EXPECT_THAT(tune(R"(
    input %x: float32[5,24]
    %a = MatMul(%x, float32[24,40]{...})
    %b = Relu(%a)
    %y = MatMul(%b, float32[40,16]{...})
    output %y)",
                   Precision::BFloat16, kBFloat16Tolerance),
              testing::SizeIs(2));
}

// The layers are depthwise, as cuDNN's float32 engines take only dense tensors.
TEST_P(TunedNodes, MayWriteIntoASlice) {
  EXPECT_THAT(tune(R"(
    input %x: float32[2,4,2,3]
    %a = Conv(%x, float32[4,1,1,2]{...}) {group=4, pads=[0,1,0,0]}
    %b = Conv(%a, float32[4,1,2,1]{...}) {group=4, pads=[1,0,0,0]}
    %both = Concat(%a, %b) {axis=1}
    %y = Conv(%both, float32[8,1,2,2]{...}) {group=8}
    output %y)"),
              testing::Contains(testing::HasSubstr(" by ")));
}

GRAPHOPT_TEST_ON_GPUS(TunedNodes);

}  // namespace
}  // namespace graphopt::test
