#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(ExpandElimination, DropsOneThatChangesNothing) {
  expect_rewrite("ExpandElimination", "input %x: float32[N,3]  %y = Expand(%x, int64[2]{1,3})",
                 "output y = %x");
  expect_rewrite("ExpandElimination", "input %x: float32[N,M]  %s = Shape(%x)  %y = Expand(%x, %s)",
                 "output y = %x");
}

TEST(ExpandElimination, LetsAReaderBroadcast) {
  expect_rewrite("ExpandElimination", R"(
    input %x: float32[N,3]  input %z: float32[3]
    %s = Shape(%x)
    %e = Expand(%z, %s)
    %y = Add(%x, %e))",
                 "%y = Add(%x, %z)");
  expect_rewrite("ExpandElimination", R"(
    input %c: bool[2,1]  input %x: float32[3]
    %e = Expand(%c, int64[2]{2,3})
    %y = Where(%e, %x, float32[]{0}))",
                 "%y = Where(%c, %x, float32[]{0})");
}

TEST(ExpandElimination, KeepsTheOneOfTwoThatSpansTheResult) {
  expect_rewrite("ExpandElimination", R"(
    input %x: float32[3]  input %z: float32[3]
    %a = Expand(%x, int64[2]{2,3})
    %b = Expand(%z, int64[2]{2,3})
    %y = Sub(%a, %b))",
                 "%b = Expand(%z, int64[2]{2,3})  %y = Sub(%x, %b)");
}

TEST(ExpandElimination, ScattersWholeRows) {
  expect_rewrite("ExpandElimination", R"(
    input %x: float32[9,2,3]  input %i: int64[4,1,1]  input %u: float32[4,2,3]
    %e = Expand(%i, int64[3]{4,2,3})
    %y = ScatterElements(%x, %e, %u) {reduction="add"})",
                 R"(%rows = Flatten(%i)  %y = ScatterND(%x, %rows, %u) {reduction="add"})");
  expect_untouched("ExpandElimination", R"(
    input %x: float32[9,3]  input %i: int64[4,1]  input %u: float32[4,2]
    %e = Expand(%i, int64[2]{4,2})
    %y = ScatterElements(%x, %e, %u))");
}

TEST(ExpandElimination, LeavesOneThatAddsRankOrWidth) {
  expect_untouched("ExpandElimination", "input %x: float32[3]  %y = Expand(%x, int64[2]{1,3})");
  expect_untouched("ExpandElimination",
                   "input %x: float32[3]  %e = Expand(%x, int64[2]{1,3})  %y = Add(%e, %x)", "another shape");
  expect_untouched("ExpandElimination",
                   "input %x: float32[1,3]  %e = Expand(%x, int64[2]{2,3})  %y = Add(%e, %x)",
                   "another shape");
  expect_untouched("ExpandElimination",
                   "input %x: float32[1]  %e = Expand(%x, int64[1]{0})  %y = Add(%e, %x)", "another shape");
}

TEST(ExpandElimination, LeavesOneThatMightWiden) {
  expect_untouched("ExpandElimination", "input %x: float32[N]  %y = Expand(%x, int64[1]{3})");
  expect_untouched("ExpandElimination",
                   "input %x: float32[N]  %e = Expand(float32[]{1}, int64[1]{3})  %y = Add(%e, %x)",
                   "another shape");
  expect_untouched("ExpandElimination",
                   "input %x: float32[1]  input %s: int64[1]  %e = Expand(%x, %s)  %y = Add(%e, %x)",
                   "another shape");
}

TEST(ExpandElimination, LeavesOneWhoseReaderDoesNotBroadcastIt) {
  expect_untouched("ExpandElimination", R"(
    input %x: float32[2,1]
    %e = Expand(%x, int64[2]{2,3})
    %y = MatMul(%e, float32[3,2]{...}))");
  expect_untouched("ExpandElimination", R"(
    input %x: float32[2,1]
    %e = Expand(%x, int64[2]{2,3})
    %y = PRelu(%e, float32[3]{...}))",
                   "only its slope");
}

}  // namespace
}  // namespace graphopt::test
