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

TEST(CommonSubexpressionElimination, KnowsEqualSizes) {
  expect_rewrite("CommonSubexpressionElimination", R"(
    input %x: float32[N,4]  %t = Transpose(%x)  %a = Shape(%x) {end=1}  %b = Shape(%t) {start=1}
    %y = Concat(%a, %b) {axis=0})",
                 "%a = Shape(%x) {end=1}  %y = Concat(%a, %a) {axis=0}");
  expect_untouched("CommonSubexpressionElimination", R"(
    input %x: float32[?,?]  %a = Shape(%x) {end=1}  %b = Shape(%x) {start=1}
    %y = Concat(%a, %b) {axis=0})");
}

TEST(GatherToSliceFusion, TakesAnEvenRange) {
  expect_rewrite("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[3]{1,3,-1}) {axis=-1}",
                 "%y = Slice(%x, int64[1]{1}, int64[1]{6}, int64[1]{1}, int64[1]{2})");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[3]{0,1,3}) {axis=1}",
                   "rise evenly");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[2]{1,0}) {axis=1}",
                   "rise evenly");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[2]{5,6}) {axis=1}",
                   "out of range");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[2]{0,1})",
                   "out of range");
  expect_untouched("GatherToSliceFusion",
                   "input %x: float32[N,6]  %y = Gather(%x, int64[1,2]{0,1}) {axis=1}");
}

TEST(GatherToSplitFusion, SharesOutAnAxis) {
  expect_rewrite("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{1}, int64[1]{99}, int64[1]{1})
    %b = Gather(%x, int64[]{0}) {axis=1}  output %a  output %b)",
                 R"(
    %p, %a = Split(%x, int64[2]{1,5}) {axis=1}  %b = Squeeze(%p, int64[1]{1})  output %a  output %b)");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{3}, int64[1]{1})
    %b = Slice(%x, int64[1]{2}, int64[1]{6}, int64[1]{1})  output %a  output %b)",
                   "overlap or leave a gap");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{2}, int64[1]{1})
    %b = Slice(%x, int64[1]{3}, int64[1]{6}, int64[1]{1})  output %a  output %b)",
                   "overlap or leave a gap");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{2}, int64[1]{1})
    %b = Slice(%x, int64[1]{2}, int64[1]{5}, int64[1]{1})  output %a  output %b)",
                   "leave the end");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{3}, int64[1]{1})
    %b = Slice(%x, int64[1]{0}, int64[1]{3}, int64[1]{0})  output %a  output %b)");
}

TEST(ConcatSliceElimination, ReadsTheInputs) {
  expect_rewrite("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{-2}, int64[1]{99}, int64[1]{1}))",
                 "output y = %z");
  expect_rewrite("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %a, %b = Split(%c, int64[2]{4,2}) {axis=-1}  output %a  output %b)",
                 "output a = %x  output b = %z");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{0}, int64[1]{3}, int64[1]{1}))",
                   "one whole input");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{0}, int64[1]{4}, int64[1]{0}))",
                   "one whole input");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{0}, int64[1]{4}, int64[1]{1}, int64[1]{2}))");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y, %b = Split(%c, int64[2]{2,4}) {axis=1})",
                   "cuts elsewhere");
}

TEST(TransposeOptimizer, MergesNeighbours) {
  expect_rewrite("TransposeOptimizer", "input %x: float32[N,4]  %y = Transpose(%x) {perm=[0,1]}",
                 "output y = %x");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %y = Transpose(%t) {perm=[2,0,1]})",
                 "output y = %x");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %y = Transpose(%t) {perm=[1,2,0]})",
                 "%y = Transpose(%x) {perm=[2,0,1]}");
}

TEST(TransposeOptimizer, CancelsAcrossOtherOps) {
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %s = Sigmoid(%t)  %m = Mul(%t, %s)
    %y = Transpose(%m) {perm=[2,0,1]})",
                 "%s = Sigmoid(%x)  %y = Mul(%x, %s)");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %m = Add(%t, float32[4,1]{1,2,3,4})
    %y = Transpose(%m) {perm=[2,0,1]})",
                 "%y = Add(%x, float32[1,1,4]{1,2,3,4})");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %m = Softmax(%t) {axis=0}
    %y = Transpose(%m) {perm=[2,0,1]})",
                 "%y = Softmax(%x) {axis=1}");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %m = Concat(%t, %t) {axis=-1}
    %y = Transpose(%m) {perm=[2,0,1]})",
                 "%y = Concat(%x, %x) {axis=0}");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %m = ReduceSum(%t, int64[1]{1})
    %y = Transpose(%m) {perm=[2,0,1]})",
                 "%y = ReduceSum(%x, int64[1]{2})");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}
    %m = Slice(%t, int64[1]{0}, int64[1]{2}, int64[1]{0})  %y = Transpose(%m) {perm=[2,0,1]})",
                 "%y = Slice(%x, int64[1]{0}, int64[1]{2}, int64[1]{1})");
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %m = Pad(%t, int64[6]{1,2,0,3,4,0})
    %y = Transpose(%m) {perm=[2,0,1]})",
                 "%y = Pad(%x, int64[6]{0,1,2,0,3,4})");
}

TEST(TransposeOptimizer, LeavesWhatWouldNotCancel) {
  expect_untouched("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  input %z: float32[4,1]
    %m = Add(%t, %z)  %y = Transpose(%m) {perm=[2,0,1]})",
                   "lower rank");
  expect_untouched("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  input %a: float32[3,4,N]
    input %b: float32[3,4,N]  %s = Add(%t, %a)  %m = Add(%s, %b)  %y = Transpose(%m) {perm=[2,0,1]})",
                   "would remain");
  expect_untouched("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  %m = CumSum(%t, int64[]{0})
    %y = Transpose(%m) {perm=[2,0,1]})");
  expect_untouched("TransposeOptimizer", R"(
    input %x: float32[N,3,4]  %t = Transpose(%x) {perm=[1,2,0]}  input %a: int64[1]
    %m = ReduceSum(%t, %a)  %y = Transpose(%m) {perm=[2,0,1]})");
}

TEST(TransposeOptimizer, SeesThroughMergedAxes) {
  expect_rewrite("TransposeOptimizer", R"(
    input %x: float32[B,3,S,4]  %s = Shape(%x) {start=2}  %f = Concat(int64[1]{-1}, %s) {axis=0}
    %a = Reshape(%x, %f)  %t = Transpose(%a) {perm=[0,2,1]}  %b = Shape(%x) {end=2}
    %n = Shape(%x) {start=2, end=3}  %l = Concat(%b, int64[1]{4}, %n) {axis=0}  %y = Reshape(%t, %l))",
                 "%y = Transpose(%x) {perm=[0,1,3,2]}");
  expect_untouched("TransposeOptimizer", R"(
    input %x: float32[2,3,5,4]  %f = int64[3]{6,5,4}  %a = Reshape(%x, %f)
    %t = Transpose(%a) {perm=[0,2,1]}  %l = int64[4]{3,2,4,5}  %y = Reshape(%t, %l))",
                   "may not restore");
  expect_untouched("TransposeOptimizer", R"(
    input %x: float32[2,3,5,4]  %f = int64[3]{3,10,4}  %a = Reshape(%x, %f)
    %t = Transpose(%a) {perm=[0,2,1]}  %l = int64[4]{2,3,4,5}  %y = Reshape(%t, %l))");
  expect_untouched("TransposeOptimizer", R"(
    input %x: float32[2,3,5,S]  %n0 = Shape(%x) {start=3}  %f = Concat(int64[2]{-1,5}, %n0) {axis=0}
    %a = Reshape(%x, %f)  %t = Transpose(%a) {perm=[0,2,1]}  %n = Shape(%x) {start=3}
    %l = Concat(int64[2]{-1,3}, %n, int64[1]{5}) {axis=0}  %y = Reshape(%t, %l))",
                   "empty input");
}

}  // namespace
}  // namespace graphopt::test
