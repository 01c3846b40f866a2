#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(EmbedLayerNormFusion, TakesAllTerms) {
  expect_rewrite("EmbedLayerNormFusion", R"(
    input %i: int64[N,3]  input %j: int32[3]  %a = Gather(float32[9,4]{...}, %i)
    %b = Gather(float32[9,4]{...}, %j)  %s = Add(%a, float32[3,4]{...})  %t = Add(%s, %b)
    %y = LayerNormalization(%t, float32[4]{...}))",
                 R"(
    %y = EmbedLayerNormalization(float32[4]{...}, none, float32[9,4]{...}, %i, float32[9,4]{...}, %j, float32[3,4]{...}, none))");
  expect_untouched("EmbedLayerNormFusion", R"(
    input %i: int64[N,3]  input %j: int32[3]  %a = Gather(float32[9,4]{...}, %i)
    %b = Gather(float32[9,4]{...}, %j)  %s = Add(%a, float32[3,4]{...})  %t = Add(%s, %b)
    %y, %m = LayerNormalization(%t, float32[4]{...}))",
                   "statistics");
  expect_untouched("EmbedLayerNormFusion", R"(
    input %i: int64[N,3]  input %j: int32[3]  %a = Gather(float32[9,4]{...}, %i)
    %b = Gather(float32[9,4]{...}, %j)  %s = Add(%a, float32[3,4]{...})  %t = Add(%s, %b)
    %y = LayerNormalization(%t, float32[4]{...}) {axis=1})",
                   "more than the last");
  expect_untouched("EmbedLayerNormFusion", R"(
    input %i: int64[4]  %a = Gather(float32[2,9]{...}, %i) {axis=1}
    %y = LayerNormalization(%a, float32[4]{...}))");
}

}  // namespace
}  // namespace graphopt::test
