#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(SkipLayerNormFusion, JoinsTheSums) {
  expect_rewrite("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %s = Add(%b, %z)
    %y = LayerNormalization(%s, float32[4]{...}))",
                 "%y = Add(%x, float32[4]{...}) -> Add(_, %z) -> LayerNormalization(_, float32[4]{...})");
  expect_rewrite("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)
    %y = RMSNormalization(%s, float32[4]{...}))",
                 "%y = Add(%x, %z) -> RMSNormalization(_, float32[4]{...})");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)
    %y, %m = LayerNormalization(%s, float32[4]{...}))",
                   "statistics");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)  %y = LayerNormalization(%s, %s))",
                   "read twice");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,1]  %s = Add(%x, float32[4]{...})  %y = LayerNormalization(%s, float32[4]{...}))",
                   "neither term");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)
    %y = LayerNormalization(%s, float32[4]{...})  output %y  output %s)",
                   "is an output");
}

TEST(BiasSoftmaxFusion, JoinsScaleAndSum) {
  expect_rewrite("BiasSoftmaxFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %d = Div(%x, float32[]{8})  %s = Add(%d, %z)
    %y = Softmax(%s))",
                 "%y = Div(%x, float32[]{8}) -> Add(_, %z) -> Softmax(_)");
  expect_untouched("BiasSoftmaxFusion",
                   "input %x: float32[N,4]  input %z: float32[N,4]  %s = Sub(%x, %z)  %y = Softmax(%s)");
  expect_untouched("BiasSoftmaxFusion",
                   "input %x: float32[N,1]  %s = Add(%x, float32[4]{...})  %y = Softmax(%s)", "neither term");
}

TEST(BiasGeluFusion, JoinsTheBias) {
  expect_rewrite("BiasGeluFusion", "input %x: float32[N,4]  %s = Add(%x, float32[4]{...})  %y = Gelu(%s)",
                 "%y = Add(%x, float32[4]{...}) -> Gelu(_)");
  expect_untouched("BiasGeluFusion",
                   "input %x: float32[N,4]  %s = Add(%x, float32[2,1,1]{...})  %y = Gelu(%s)",
                   "neither term");
}

TEST(BiasDropoutFusion, JoinsBothSums) {
  expect_rewrite("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d = Dropout(%b)
    %y = Add(%d, %z))",
                 "%y = Add(%x, float32[4]{...}) -> Add(_, %z)");
  expect_untouched("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d, %k = Dropout(%b)
    %y = Add(%d, %z)  output %y  output %k)",
                   "is an output");
  expect_untouched("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d = Dropout(%b)
    %y = Add(%d, %b))",
                   "read twice");
  expect_untouched("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d = Dropout(%b)
    %y = Add(%d, float32[2,1,1]{...}))",
                   "may widen");
}

}  // namespace
}  // namespace graphopt::test
