#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(ReshapeFusion, DropsOneThatChangesNothing) {
  expect_rewrite("ReshapeFusion", "input %x: float32[N,4]  %y = Reshape(%x, int64[2]{-1,4})",
                 "output y = %x");
  expect_rewrite("ReshapeFusion", "input %x: float32[N,M]  %y = Flatten(%x)", "output y = %x");
}

TEST(ReshapeFusion, CancelsAPair) {
  expect_rewrite("ReshapeFusion",
                 "input %x: float32[N,M]  %u = Unsqueeze(%x, int64[1]{1})  %y = Squeeze(%u, int64[1]{1})",
                 "output y = %x");
}

TEST(ReshapeFusion, MergesAChain) {
  expect_rewrite("ReshapeFusion", R"(
    input %x: float32[2,3,4]
    %a = Flatten(%x)
    %b = Reshape(%a, int64[2]{-1,6})
    %y = Unsqueeze(%b, int64[1]{0}))",
                 "%y = Reshape(%x, int64[3]{1,4,6})");
  expect_rewrite("ReshapeFusion",
                 "input %x: float32[N,2,3]  %a = Flatten(%x)  %y = Unsqueeze(%a, int64[1]{0})",
                 "%y = Reshape(%x, int64[3]{1,-1,6})");
}

TEST(ReshapeFusion, ReadsAZeroAgainstTheInnerShape) {
  expect_rewrite(
      "ReshapeFusion",
      "input %x: float32[2,12]  %a = Reshape(%x, int64[2]{4,6})  %y = Reshape(%a, int64[3]{0,2,3})",
      "%y = Reshape(%x, int64[3]{4,2,3})");
  expect_rewrite(
      "ReshapeFusion",
      "input %x: float32[N,12]  %a = Reshape(%x, int64[2]{-1,6})  %y = Reshape(%a, int64[3]{0,2,3})",
      "%y = Reshape(%x, int64[3]{-1,2,3})");
}

TEST(ReshapeFusion, StatesAnEmptyResultWithAllowZero) {
  expect_rewrite("ReshapeFusion",
                 "input %x: float32[2,0,3]  %a = Flatten(%x) {axis=2}  %y = Unsqueeze(%a, int64[1]{2})",
                 "%y = Reshape(%x, int64[3]{0,3,1}) {allowzero=1}");
}

TEST(ReshapeFusion, MakesAComputedTargetConstant) {
  expect_rewrite("ReshapeFusion", R"(
    input %x: float32[N,2,3]
    %s = Shape(%x)
    %n = Gather(%s, int64[]{0})
    %batch = Unsqueeze(%n, int64[1]{0})
    %target = Concat(%batch, int64[1]{-1}) {axis=0}
    %y = Reshape(%x, %target))",
                 "%y = Reshape(%x, int64[2]{0,6})");
  expect_rewrite("ReshapeFusion", R"(
    input %x: float32[N,4,H,W]
    %batch = Shape(%x) {end=1}
    %target = Concat(%batch, int64[2]{4,-1}) {axis=0}
    %y = Reshape(%x, %target))",
                 "%y = Reshape(%x, int64[3]{0,4,-1})");
}

TEST(ReshapeFusion, LeavesATargetThatNoConstantCanState) {
  expect_untouched("ReshapeFusion", "input %x: float32[6]  input %s: int64[2]  %y = Reshape(%x, %s)",
                   "more than shapes");
  expect_untouched("ReshapeFusion",
                   "input %x: float32[N,M]  input %z: float32[M,N]  %s = Shape(%z)  %y = Reshape(%x, %s)",
                   "two of the free dimensions");
  expect_untouched("ReshapeFusion",
                   "input %x: float32[N,H,W]  %a = Flatten(%x)  %y = Unsqueeze(%a, int64[1]{2})",
                   "would fail on an empty input");
  expect_untouched("ReshapeFusion", "input %x: float32[N,2,1]  %a = Flatten(%x)  %y = Squeeze(%a)",
                   "rank of its result");
}

TEST(ReshapeFusion, LeavesAComputedSizeThatCopiesWhenItIsZero) {
  // With N = 0 the target is {0,-1}, which gives [4,0] and not [0,4].
  expect_untouched("ReshapeFusion", R"(
    input %x: float32[4,N]
    %n = Shape(%x) {start=1}
    %target = Concat(%n, int64[1]{-1}) {axis=0}
    %y = Reshape(%x, %target))",
                   "if it were 0");
}

TEST(ReshapeFusion, LeavesAReshapeThatFeedsATarget) {
  expect_untouched("ReshapeFusion", R"(
    input %x: float32[6]  input %s: int64[1,2]
    %target = Reshape(%s, int64[1]{2})
    %y = Reshape(%x, %target))");
}

TEST(ReshapeFusion, LeavesAChainWithATransposeInIt) {
  expect_untouched("ReshapeFusion",
                   "input %x: float32[6]  %a = Reshape(%x, int64[2]{2,3})  %t = Transpose(%a)  %y = "
                   "Reshape(%t, int64[1]{6})");
}

}  // namespace
}  // namespace graphopt::test
