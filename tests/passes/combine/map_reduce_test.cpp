#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(MapReduceFusion, TakesMagnitudesAndSquares) {
  expect_rewrite("MapReduceFusion",
                 "input %x: float32[N,3,4]  %a = Abs(%x)  %y = ReduceSum(%a, int64[2]{-1,0})",
                 R"(%y = MapReduce(%x) {map="abs", axes=[0,2]})");
  expect_rewrite("MapReduceFusion",
                 "input %x: float32[3,4]  %q = Pow(%x, float32[]{2})  %y = ReduceMean(%q) {keepdims=0}",
                 "%y = MapReduce(%x) {axes=[0,1], keepdims=0, mean=1}");
}

TEST(MapReduceFusion, TakesACentreThatIsTheSameAlongARow) {
  expect_rewrite("MapReduceFusion", R"(
    input %x: float32[N,4]  input %c: float32[N,1]
    %d = Sub(%x, %c)  %e = Exp(%d)  %y = ReduceSum(%e, int64[1]{1}))",
                 R"(%y = MapReduce(%x, %c) {map="exp", axes=[1]})");
  expect_rewrite("MapReduceFusion", R"(
    input %x: float32[N,4]  input %c: float32[4]
    %d = Sub(%x, %c)  %q = Mul(%d, %d)  %y = ReduceSum(%q, int64[1]{1}))",
                 "%d = Sub(%x, %c)  %y = MapReduce(%d) {axes=[1]}");
}

TEST(MapReduceFusion, LeavesOtherTermsAndUnknownAxes) {
  expect_untouched("MapReduceFusion",
                   "input %x: float32[4]  input %z: float32[4]  %p = Mul(%x, %z)  %y = ReduceSum(%p)");
  expect_untouched("MapReduceFusion", "input %x: float32[4]  %p = Pow(%x, float32[]{3})  %y = ReduceSum(%p)");
  expect_untouched("MapReduceFusion",
                   "input %x: float32[4]  input %axes: int64[1]  %a = Abs(%x)  %y = ReduceSum(%a, %axes)",
                   "axes are not known");
}

}  // namespace
}  // namespace graphopt::test
