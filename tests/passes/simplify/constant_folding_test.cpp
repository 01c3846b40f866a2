#include <gtest/gtest.h>

#include "passes/harness.h"
#include "passes/simplify/simplify.h"

namespace graphopt::test {
namespace {

TEST(ConstantFolding, TakesTheCertainBranchOfAnIf) {
  const std::string branches =
      R"(graph { input %v: float32[*]  %n = Neg(%v)  output %n } graph { input %v: float32[*]  output %v } output %y)";
  expect_rewrite("ConstantFolding", "input %x: float32[N]  %y = If(bool[]{1}, %x) " + branches,
                 "%y = Neg(%x)");
  expect_rewrite("ConstantFolding", "input %x: float32[N]  %y = If(bool[]{0}, %x) " + branches,
                 "output y = %x");
  expect_untouched("ConstantFolding", "input %x: float32[N]  input %c: bool[]  %y = If(%c, %x) " + branches);
}

TEST(ConstantFolding, EvaluatesAChain) {
  expect_rewrite("ConstantFolding", R"(
    input %x: float32[2]
    %a = Neg(float32[2]{1,2})
    %b = Mul(%a, float32[]{3})
    %y = Add(%x, %b))",
                 "%y = Add(%x, float32[2]{-3,-6})");
}

TEST(ConstantFolding, EvaluatesViewsSeveralOutputsAndEmptyTensors) {
  expect_rewrite("ConstantFolding", "%y = Reshape(float32[2]{1,2}, int64[2]{2,1})", "%y = float32[2,1]{1,2}");
  expect_rewrite("ConstantFolding", "%a, %b = Split(int32[2]{1,2}) {num_outputs=2}  output %a  output %b",
                 "%a = int32[1]{1}  %b = int32[1]{2}  output %a  output %b");
  expect_rewrite("ConstantFolding", "%y = Neg(float32[0,3]{})", "%y = float32[0,3]{}");
}

TEST(ConstantFolding, FoldsTheFixedPartOfAShape) {
  expect_rewrite("ConstantFolding", "input %x: float32[N,3,4]  %y = Shape(%x) {start=1}",
                 "%y = int64[2]{3,4}");
  expect_rewrite("ConstantFolding", "input %x: float32[N,3,4]  %s = Shape(%x)  %y = Gather(%s, int64[]{-1})",
                 "%y = int64[]{4}");
  expect_rewrite("ConstantFolding", "input %x: float32[N,3,4]  %s = Shape(%x)  %y = Gather(%s, int64[1]{-1})",
                 "%y = int64[1]{4}");
}

TEST(ConstantFolding, FollowsAShapeThatFoldingRevealed) {
  expect_rewrite("ConstantFolding", R"(
    input %x: float32[6]
    %target = Cast(float32[2]{2,3}) {to="int64"}
    %r = Reshape(%x, %target)
    %y = Shape(%r))",
                 "%y = int64[2]{2,3}");
}

TEST(ConstantFolding, KeepsTheLossInAChainOfCasts) {
  expect_rewrite("ConstantFolding", R"(%a = Cast(int64[1]{300}) {to="uint8"}  %y = Cast(%a) {to="int64"})",
                 "%y = int64[1]{44}");
}

TEST(ConstantFolding, LeavesWhatIsNotKnown) {
  expect_untouched("ConstantFolding", "input %x: float32[2]  %y = Add(%x, float32[]{1})");
  expect_untouched("ConstantFolding", "input %x: float32[N,3]  %s = Shape(%x)  %y = Gather(%s, int64[]{0})");
}

TEST(ConstantFolding, LeavesAHugeResult) {
  expect_untouched("ConstantFolding", "%y = Expand(float32[]{1}, int64[2]{1024,1024})", "far larger");
}

TEST(ConstantFolding, LeavesAFailureToTheRun) {
  expect_untouched("ConstantFolding", "%y = Div(int32[]{1}, int32[]{0})", "divided by zero");
}

TEST(ConstantFolding, LeavesAnIfWhoseOtherBranchGivesAnOptional) {
  expect_untouched("ConstantFolding", R"(
    input %x: float32[4]
    %y = If(bool[]{1}, %x) graph { input %a: float32[4]  %b = Neg(%a)  output %b }
                           graph { input %a: float32[4]  %b = Optional(%a)  output %b }
    output %y)",
                   "gives an optional");
}

TEST(ConstantFolding, LeavesWeightsQuantized) {
  expect_untouched("ConstantFolding", "%y = DequantizeLinear(int8[2,2]{1,2,3,4}, float32[]{0.5})",
                   "keeps weights quantized");
}

TEST(FoldShapes, FoldsOnlyWhatAShapeDependsOn) {
  expect_rewrite(passes::fold_shapes, R"(
    input %x: float32[2,3]
    %s = Shape(%x)
    %f = Cast(%s) {to="float32"}
    %scaled = Mul(%f, float32[2]{1.5,0.7})
    %target = Cast(%scaled) {to="int64"}
    %r = Reshape(%x, %target)
    %one = Neg(float32[]{-1})
    %y = Add(%r, %one))",
                 "%r = Reshape(%x, int64[2]{3,2})  %one = Neg(float32[]{-1})  %y = Add(%r, %one)");
}

TEST(FoldShapes, LeavesWhatInferenceFollowsAndWhatDependsOnData) {
  expect_untouched(passes::fold_shapes, "input %x: float32[2,3]  %s = Shape(%x)  %y = Reshape(%x, %s)");
  expect_untouched(passes::fold_shapes,
                   "input %x: float32[6]  input %s: int64[2]  %t = Abs(%s)  %y = Reshape(%x, %t)");
}

}  // namespace
}  // namespace graphopt::test
