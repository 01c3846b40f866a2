#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/format.h"
#include "common/graphs.h"

// The layout passes and the CPU backend together: which steps a graph becomes.

namespace graphopt::test {
namespace {

using testing::ElementsAre;

PassSet only_layout(const char* pass) {
  return PassSet::defaults().disable("NhwcTransformer").disable("NchwcTransformer").enable(pass);
}

/// Each step as "Op", or "Op@" where its result is not plain. Also checks the numbers.
std::vector<std::string> steps_of(std::string_view source, const PassSet& passes) {
  const ir::Graph graph = parse_graph(source);
  const NamedTensors inputs = random_inputs(graph);
  const auto program = compile(graph, {.threads = 2, .passes = passes});
  EXPECT_EQ(disagreement(*program, graph, inputs), "");
  std::vector<std::string> steps;
  for (const StepReport& step : program->inspect().steps) {
    steps.push_back(step.op + (step.output.find('@') == std::string::npos ? "" : "@"));
  }
  return steps;
}

constexpr std::string_view kBlock = R"(
  input %x: float32[1,32,12,12]
  %a = Conv(%x, float32[32,32,3,3]{...}) {pads=[1,1,1,1]}
  %b = Conv(%x, float32[32,32,5,5]{...}) {pads=[2,2,2,2]}
  %c = Concat(%a, %b) {axis=1}
  %y = MaxPool(%c) {kernel_shape=[2,2]}
  output %y)";

class Regions : public testing::TestWithParam<const char*> {};

TEST_P(Regions, ReorderOnceAtEachEdge) {
  EXPECT_THAT(steps_of(kBlock, only_layout(GetParam())),
              ElementsAre("Reorder@", "Conv@", "Conv@", "Concat@", "MaxPool@", "Reorder"));
}

TEST_P(Regions, GiveAPlainCopyOfAnInnerValueThatIsAnOutput) {
  EXPECT_THAT(steps_of(text("{} output %a", kBlock), only_layout(GetParam())),
              ElementsAre("Reorder@", "Conv@", "Conv@", "Concat@", "MaxPool@", "Reorder", "Reorder"));
}

TEST_P(Regions, EndAtAnOpWithoutAnOffer) {
  EXPECT_THAT(steps_of(R"(
    input %x: float32[1,36,12,12]
    %a = Conv(%x, float32[36,36,3,3]{...})
    %b = Hardmax(%a)
    %y = Conv(%b, float32[36,36,3,3]{...})
    output %y)",
                       only_layout(GetParam())),
              ElementsAre("Reorder@", "Conv@", "Reorder", "Hardmax", "Reorder@", "Conv@", "Reorder"));
}

TEST_P(Regions, NeedNoReorderBesideATranspose) {
  EXPECT_THAT(steps_of(R"(
    input %x: float32[1,12,12,32]
    %a = Transpose(%x) {perm=[0,3,1,2]}
    %b = Conv(%a, float32[32,32,3,3]{...})
    %c = LRN(%b) {size=3}
    %d = Resize(%c, none, float32[4]{1,1,2,2}) {mode="linear"}
    %e = Softmax(%d) {axis=1}
    %y = Transpose(%e) {perm=[0,2,3,1]}
    output %y)",
                       only_layout(GetParam())),
              ElementsAre("Transpose@", "Conv@", "LRN@", "Resize@", "Softmax@", "Transpose"));
}

TEST_P(Regions, StayPlainWhereNothingPaysForTheReorders) {
  EXPECT_THAT(steps_of("input %x: float32[1,32,8,8] %a = Sigmoid(%x) %y = Add(%a, %x) output %y",
                       only_layout(GetParam())),
              ElementsAre("Sigmoid+Add"));
}

TEST_P(Regions, DoNotFormAroundALonePooling) {
  EXPECT_THAT(
      steps_of("input %x: float32[1,32,56,56] %y = MaxPool(%x) {kernel_shape=[3,3], strides=[2,2]} output %y",
               only_layout(GetParam())),
      ElementsAre("MaxPool"));
}

INSTANTIATE_TEST_SUITE_P(EachLayout, Regions, testing::Values("NhwcTransformer", "NchwcTransformer"));

TEST(NoRegions, WithBothPassesOffEverythingIsPlain) {
  EXPECT_THAT(steps_of(kBlock, PassSet::defaults().disable("NhwcTransformer").disable("NchwcTransformer")),
              ElementsAre("Conv", "Conv", "Concat", "MaxPool"));
}

TEST(Subnormals, AreFlushedOnEveryWorkerButOnlyInGemms) {
  constexpr int64_t kLength = 1 << 18;
  const std::vector<float> tiny(kLength, 1e-30F);
  const auto program = compile(parse_graph(text(R"(
      input %x: float32[{},1]  %y = MatMul(%x, float32[1,1]{{1e-10}})  %z = Mul(%x, float32[]{{1e-10}})
      output %y  output %z)",
                                                kLength)),
                               {.threads = 4});
  const std::vector<Tensor> results = program->run({{"x", Tensor::view(tiny, {kLength, 1})}});
  EXPECT_EQ(std::count(results[0].data<float>(), results[0].data<float>() + kLength, 0), kLength);
  EXPECT_EQ(std::count(results[1].data<float>(), results[1].data<float>() + kLength, 0), 0);
  const volatile float factor = 1e-10F;
  EXPECT_GT(tiny[0] * factor, 0);
}

TEST(DeclinedFusion, LosesOnlyTheStepsFromTheOneThatTheBackendLacks) {
  EXPECT_THAT(steps_of(R"(
    input %x: float32[1,2,4,4]
    input %r: float32[1,2,4,4]
    input %low: float32[]
    %y = Conv(%x, float32[2,2,1,1]{...}) -> Add(_, %r) -> Clip(_, %low) -> Relu(_)
    output %y)",
                       PassSet::none()),
              ElementsAre("Conv+Add", "Clip", "Relu"));
}

TEST(DeclinedFusion, OfAnotherTypeRunsOnReferenceKernels) {
  EXPECT_THAT(
      steps_of("input %x: float64[1,2,4,4] %c = Conv(%x, float64[2,2,1,1]{...}) %y = Relu(%c) output %y", {}),
      ElementsAre("Conv", "Relu"));
}

}  // namespace
}  // namespace graphopt::test
