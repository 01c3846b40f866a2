#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(FuseReluClip, RaisesTheLowerBoundToZero) {
  expect_rewrite("FuseReluClip",
                 "input %x: float32[16]  %r = Relu(%x)  %y = Clip(%r, float32[]{-1}, float32[]{0.5})",
                 "%y = Clip(%x, float32[]{0}, float32[]{0.5})");
  expect_rewrite("FuseReluClip", "input %x: float32[16]  %r = Relu(%x)  %y = Clip(%r, float32[]{0.25})",
                 "%y = Clip(%x, float32[]{0.25})");
  expect_rewrite("FuseReluClip",
                 "input %x: float32[16]  input %high: float32[]  %r = Relu(%x)  %y = Clip(%r, none, %high)",
                 "%y = Clip(%x, float32[]{0}, %high)");
}

TEST(FuseReluClip, TakesAReluAfterTheClip) {
  expect_rewrite("FuseReluClip",
                 "input %x: float32[16]  %c = Clip(%x, float32[]{-1}, float32[]{0.5})  %y = Relu(%c)",
                 "%y = Clip(%x, float32[]{0}, float32[]{0.5})");
  expect_rewrite("FuseReluClip", "input %x: float32[16]  %c = Clip(%x)  %y = Relu(%c)",
                 "%y = Clip(%x, float32[]{0})");
}

TEST(FuseReluClip, MindsWhichComesLastUnderANegativeUpperBound) {
  expect_rewrite("FuseReluClip", "input %x: float32[16]  %r = Relu(%x)  %y = Clip(%r, none, float32[]{-0.5})",
                 "%y = Clip(%x, float32[]{0}, float32[]{-0.5})");
  expect_rewrite("FuseReluClip", "input %x: float32[16]  %c = Clip(%x, none, float32[]{-0.5})  %y = Relu(%c)",
                 "%y = Clip(%x, float32[]{0}, float32[]{0})");
}

TEST(FuseReluClip, KeepsTheElementType) {
  expect_rewrite("FuseReluClip",
                 "input %x: float64[16]  %r = Relu(%x)  %y = Clip(%r, float64[]{0.1}, float64[]{0.7})",
                 "%y = Clip(%x, float64[]{0.1}, float64[]{0.7})");
  expect_rewrite("FuseReluClip",
                 "input %x: int64[16]  %r = Relu(%x)  %y = Clip(%r, int64[]{9007199254740993})",
                 "%y = Clip(%x, int64[]{9007199254740993})");
}

TEST(FuseReluClip, LeavesBoundsThatItCannotRectify) {
  expect_untouched("FuseReluClip",
                   "input %x: float32[4]  input %b: float32[]  %r = Relu(%x)  %y = Clip(%r, %b)",
                   "not a constant");
  expect_untouched("FuseReluClip",
                   "input %x: float32[4]  input %b: float32[]  %c = Clip(%x, %b)  %y = Relu(%c)",
                   "not a constant");
  expect_untouched("FuseReluClip",
                   "input %x: float32[4]  input %b: float32[]  %c = Clip(%x, none, %b)  %y = Relu(%c)",
                   "not a constant");
}

TEST(FuseReluClip, LeavesAReluThatFeedsABound) {
  expect_untouched("FuseReluClip",
                   "input %x: float32[4]  input %b: float32[]  %r = Relu(%b)  %y = Clip(%x, %r)");
  expect_untouched("FuseReluClip", "input %x: float32[]  %r = Relu(%x)  %y = Clip(%r, none, %r)",
                   "another reader");
}

}  // namespace
}  // namespace graphopt::test
