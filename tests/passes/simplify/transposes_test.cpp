#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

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
