#include <gmock/gmock.h>

#include "common/graphs.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

constexpr const char* kUpsampled = "input %x: float32[N,4,3,W]  %up = Resize(%x, none, float32[4]{1,1,2,2}) ";

TEST(UpsampleSinking, MovesTheConvolutionAndItsActivation) {
  expect_rewrite(
      "UpsampleSinking", kUpsampled + std::string("%y = Conv(%up, float32[2,4,1,1]{...}) -> Relu(_)"),
      "%c = Conv(%x, float32[2,4,1,1]{...}) -> Relu(_)  %y = Resize(%c, none, float32[4]{1,1,2,2})");
}

TEST(UpsampleSinking, LeavesTheActivationAfterAnInterpolation) {
  expect_rewrite(
      "UpsampleSinking",
      kUpsampled + std::string(R"({mode="linear"} %y = Conv(%up, float32[2,4,1,1]{...}) -> Relu(_))"),
      R"(%c = Conv(%x, float32[2,4,1,1]{...})  %r = Resize(%c, none, float32[4]{1,1,2,2}) {mode="linear"}
                    %y = Relu(%r))");
}

TEST(UpsampleSinking, MakesAResidualOfAConcatsPart) {
  expect_rewrite("UpsampleSinking", R"(input %x: float32[1,2,3,3]  input %z: float32[1,1,6,6]
                    %up = Resize(%x, none, float32[4]{1,1,2,2})  %all = Concat(%z, %up) {axis=1}
                    %y = Conv(%all, float32[1,3,1,1]{1,2,3}, float32[1]{4}) -> Relu(_))",
                 R"(%c = Conv(%x, float32[1,2,1,1]{2,3})  %r = Resize(%c, none, float32[4]{1,1,2,2})
                    %y = Conv(%z, float32[1,1,1,1]{1}, float32[1]{4}) -> Add(_, %r) -> Relu(_))");
}

TEST(UpsampleSinking, LeavesNearMisses) {
  expect_untouched("UpsampleSinking", kUpsampled + std::string("%y = Conv(%up, float32[8,4,1,1]{...})"),
                   "adds channels");
  expect_untouched("UpsampleSinking",
                   kUpsampled + std::string("%y = Conv(%up, float32[2,4,1,1]{...}) {pads=[1,1,1,1]}"));
  expect_untouched("UpsampleSinking",
                   R"(input %x: float32[1,2,3,3]  %up = Resize(%x, none, float32[4]{1,2,2,2})
                                         %y = Conv(%up, float32[2,4,1,1]{...}))");
}

TEST(SelectionHoisting, PassesLayersThatKeepRowsApart) {
  expect_rewrite("SelectionHoisting",
                 R"(input %x: float32[N,S,4]  %n = LayerNormalization(%x, float32[4]{...})
                    %m = MatMul(%n, float32[4,4]{...}) -> Relu(_)  %y = Gather(%m, int64[]{0}) {axis=1})",
                 R"(%i = Unsqueeze(int64[]{0}, int64[1]{0})  %g = Gather(%x, %i) {axis=-2}
                    %n = LayerNormalization(%g, float32[4]{...})  %m = MatMul(%n, float32[4,4]{...}) -> Relu(_)
                    %y = Squeeze(%m, int64[1]{-2}))");
}

TEST(SelectionHoisting, PassesAResidualBlock) {
  const ir::Graph graph = parse_graph(R"(
    input %x: float32[2,6,4]  %r = Relu(%x)  %n = LayerNormalization(%r, float32[4]{...})
    %m = MatMul(%n, float32[4,4]{...})  %s = Add(%m, %r)  %y = Gather(%s, int64[]{-1}) {axis=1}  output %y)");
  const auto program = compile(graph, {.threads = 1});
  EXPECT_THAT(program->inspect().graph, testing::Not(testing::HasSubstr("# float32[2,6,4]")));
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
}

TEST(SelectionHoisting, LeavesNearMisses) {
  const std::string product = "input %x: float32[2,6,4]  %m = MatMul(%x, float32[4,4]{...}) ";
  expect_untouched("SelectionHoisting", product + "%y = Gather(%m, int64[]{0}) {axis=2}");
  expect_untouched("SelectionHoisting", product + "%y = Gather(%m, int64[5]{0,1,2,3,4}) {axis=1}");
  expect_untouched(
      "SelectionHoisting",
      product +
          "%n = LayerNormalization(%m, float32[6,4]{...}) {axis=1}  %y = Gather(%n, int64[]{0}) {axis=1}");
}

TEST(LinearFusion, MergesWeightsAndBiases) {
  expect_rewrite("LinearFusion",
                 R"(input %x: float32[N,1]  %h = Gemm(%x, float32[2,1]{1,2}, float32[2]{3,4}) {transB=1}
                                    %y = Gemm(%h, float32[2,1]{5,6}, float32[1]{7}))",
                 "%p = MatMul(%x, float32[1,1]{17})  %y = Add(%p, float32[1]{46})");
  expect_untouched(
      "LinearFusion",
      "input %x: float32[N,8]  %h = MatMul(%x, float32[8,2]{...})  %y = MatMul(%h, float32[2,8]{...})",
      "cheaper");
}

}  // namespace
}  // namespace graphopt::test
