#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(PreShapeNodeElimination, ReadsTheEarliestOfItsShape) {
  expect_rewrite("PreShapeNodeElimination", R"(
    input %x: float32[N,4]  %a = Cast(%x) {to="int32"}  %b = Add(int32[4]{...}, %a)
    %y = Shape(%b) {start=1})",
                 "%y = Shape(%x) {start=1}");
  expect_untouched("PreShapeNodeElimination", "input %x: float32[N,4]  %a = Transpose(%x)  %y = Shape(%a)");
  expect_untouched("PreShapeNodeElimination",
                   "input %x: float32[N,4]  input %z: float32[M,1]  %a = Add(%x, %z)  %y = Shape(%a)");
}

TEST(UnsqueezeElimination, ReshapesCancelsAndMerges) {
  expect_rewrite("UnsqueezeElimination", R"(
    input %x: float32[N,4]  %c = Unsqueeze(float32[4]{1,2,3,4}, int64[1]{0})  %y = Add(%x, %c))",
                 "%y = Add(%x, float32[1,4]{1,2,3,4})");
  expect_rewrite("UnsqueezeElimination", R"(
    input %x: float32[N,4]  %a = Unsqueeze(%x, int64[1]{1})  %y = Squeeze(%a, int64[1]{-2}))",
                 "output y = %x");
  expect_rewrite("UnsqueezeElimination", R"(
    input %x: float32[N,4]  %a = Unsqueeze(%x, int64[1]{1})  %y = Unsqueeze(%a, int64[2]{0,-1}))",
                 "%y = Unsqueeze(%x, int64[3]{0,2,4})");
  expect_untouched("UnsqueezeElimination",
                   "input %x: float32[1,4]  %a = Squeeze(%x, int64[1]{0})  %y = Unsqueeze(%a, int64[1]{1})",
                   "may differ");
  expect_untouched("UnsqueezeElimination", "input %a: int64[1]  %y = Unsqueeze(float32[2]{1,2}, %a)",
                   "not constants");
  expect_untouched("UnsqueezeElimination", R"(
    input %x: float32[N,4]  input %a: int64[1]  %u = Unsqueeze(%x, int64[1]{0})  %y = Unsqueeze(%u, %a))",
                   "not constants");
}

}  // namespace
}  // namespace graphopt::test
