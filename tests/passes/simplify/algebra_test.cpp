#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(DivMulFusion, Divides) {
  expect_rewrite("DivMulFusion", R"(
    input %x: float32[N,4]  input %a: float32[4]  %r = Div(float32[]{1}, %a)  %y = Mul(%r, %x))",
                 "%y = Div(%x, %a)");
  expect_rewrite("DivMulFusion",
                 "input %x: float32[N,4]  input %a: float32[4]  %r = Reciprocal(%a)  %y = Mul(%r, %x)",
                 "%y = Div(%x, %a)");
  expect_untouched("DivMulFusion", R"(
    input %x: float32[N,4]  input %a: float32[4]  %r = Div(float32[]{2}, %a)  %y = Mul(%r, %x))");
  expect_untouched("DivMulFusion", R"(
    input %x: float32[N,4]  input %a: float32[4]  %r = Div(float32[1,1,1]{1}, %a)  %y = Mul(%r, %x))",
                   "may widen");
  expect_untouched("DivMulFusion",
                   "input %x: int64[4]  input %a: int64[4]  %r = Div(int64[]{1}, %a)  %y = Mul(%r, %x)",
                   "is rounded");
}

TEST(NotWhereFusion, SwapsTheBranches) {
  expect_rewrite("NotWhereFusion", R"(
    input %x: float32[N,4]  input %c: bool[4]  %n = Not(%c)  %y = Where(%n, %x, float32[]{2}))",
                 "%y = Where(%c, float32[]{2}, %x)");
  expect_untouched("NotWhereFusion",
                   "input %c: bool[4]  input %b: bool[4]  %n = Not(%b)  %y = Where(%c, %n, %b)");
}

TEST(IsInfReduceSumFusion, MakesOneTest) {
  expect_rewrite("IsInfReduceSumFusion", R"(
    input %x: float32[N,4]  %f = IsInf(%x)  %c = Cast(%f) {to="int32"}  %s = ReduceSum(%c)
    %y = Greater(%s, int32[]{0}))",
                 "%y = AnyInf(%x)");
  expect_rewrite("IsInfReduceSumFusion", R"(
    input %x: float32[N,4]  %f = IsInf(%x)  %c = Cast(%f) {to="int32"}  %s = ReduceSum(%c) {keepdims=0}
    %y = Greater(%s, int32[]{0}))",
                 "%y = AnyInf(%x) {keepdims=0}");
  expect_untouched("IsInfReduceSumFusion", R"(
    input %x: float32[N,4]  %f = IsInf(%x) {detect_negative=0}  %c = Cast(%f) {to="int32"}
    %s = ReduceSum(%c)  %y = Greater(%s, int32[]{0}))",
                   "one sign");
  expect_untouched("IsInfReduceSumFusion", R"(
    input %x: float32[N,4]  %f = IsInf(%x)  %c = Cast(%f) {to="int32"}  %s = ReduceSum(%c)
    %y = Greater(%s, int32[]{1}))",
                   "one 0");
  expect_untouched("IsInfReduceSumFusion", R"(
    input %x: float32[N,4]  %f = IsInf(%x)  %c = Cast(%f) {to="int8"}  %s = ReduceSum(%c)
    %y = Greater(%s, int8[]{0}))",
                   "may overflow");
  expect_untouched("IsInfReduceSumFusion", R"(
    input %x: float32[N,4]  %f = IsInf(%x)  %c = Cast(%f) {to="int32"}  %s = ReduceSum(%c, int64[1]{0})
    %y = Greater(%s, int32[]{0}))",
                   "leaves an axis");
}

}  // namespace
}  // namespace graphopt::test
