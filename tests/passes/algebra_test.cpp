#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(NoopElimination, DropsNeutralOperands) {
  expect_rewrite("NoopElimination",
                 "input %x: float32[N,4]  %a = Add(%x, float32[4]{0,0,0,0})  %y = Relu(%a)", "%y = Relu(%x)");
  expect_rewrite("NoopElimination", "input %x: float32[N,4]  %a = Sub(%x, float32[]{0})  %y = Relu(%a)",
                 "%y = Relu(%x)");
  expect_rewrite("NoopElimination", "input %x: float32[N,4]  %a = Mul(%x, float32[1,1]{1})  %y = Relu(%a)",
                 "%y = Relu(%x)");
  expect_rewrite("NoopElimination", "input %x: float32[N,4]  %a = Div(%x, float32[]{1})  %y = Relu(%a)",
                 "%y = Relu(%x)");
  expect_rewrite("NoopElimination", "input %x: float32[N,4]  %a = Pow(%x, int64[]{1})  %y = Relu(%a)",
                 "%y = Relu(%x)");
  expect_rewrite("NoopElimination", "input %x: float32[N,4]  %a = Pad(%x, int64[4]{0,0,0,0})  %y = Relu(%a)",
                 "%y = Relu(%x)");
  expect_rewrite("NoopElimination", "input %x: bool[N]  %a = And(%x, bool[]{1})  %y = Or(%a, bool[1]{0})",
                 "output y = %x");
  expect_rewrite("NoopElimination",
                 "input %x: float32[N,4]  %a = Concat(%x) {axis=0}  %y = Split(%a) {num_outputs=1}",
                 "output y = %x");
  expect_rewrite("NoopElimination",
                 "input %x: float32[N,4]  input %z: float32[4]  %y = Where(bool[]{0}, %z, %x)",
                 "output y = %x");
}

TEST(NoopElimination, DropsEmptyParts) {
  expect_rewrite("NoopElimination",
                 "input %x: float32[2,4]  input %e: float32[0,5]  %y = Concat(%e, %x, %e, %x) {axis=0}",
                 "%y = Concat(%x, %x) {axis=0}");
  expect_untouched("NoopElimination",
                   "input %x: float32[N,4]  input %e: float32[0,5]  %y = Concat(%e, %x) {axis=0}");
}

TEST(NoopElimination, NearMisses) {
  expect_untouched("NoopElimination", "input %x: float32[N,4]  %y = Add(%x, float32[4]{0,0,1,0})");
  expect_untouched("NoopElimination", "input %x: float32[N,4]  %y = Sub(float32[]{0}, %x)");
  expect_untouched("NoopElimination", "input %x: float32[N,4]  %y = Div(float32[]{1}, %x)");
  expect_untouched("NoopElimination", "input %x: float32[N,4]  %y = Mul(%x, float32[1,1,1]{1})", "may widen");
  expect_untouched("NoopElimination", "input %x: float32[N,4]  %y = Add(%x, float32[2,1]{0,0})", "may widen");
  expect_untouched("NoopElimination",
                   "input %x: float32[N,4]  input %z: float32[4]  %y = Where(bool[]{1}, %z, %x)",
                   "may widen");
  expect_untouched("NoopElimination",
                   "input %x: float32[N,4]  %y = Where(bool[4]{1,1,0,1}, %x, float32[]{0})");
  expect_untouched("NoopElimination", "input %x: float32[N,4]  %y = Pad(%x, int64[4]{0,1,0,-1})");
}

TEST(EliminateSlice, DropsASliceOfEverything) {
  expect_rewrite("EliminateSlice", R"(
    input %x: float32[N,4]  %y = Slice(%x, int64[2]{0,-4}, int64[2]{9223372036854775807,4}))",
                 "output y = %x");
  expect_untouched("EliminateSlice", "input %x: float32[N,4]  %y = Slice(%x, int64[1]{0}, int64[1]{1000})");
  expect_untouched("EliminateSlice", R"(
    input %x: float32[N,4]  %y = Slice(%x, int64[1]{-1}, int64[1]{-9}, int64[1]{1}, int64[1]{-1}))",
                   "may reverse");
}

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

TEST(ElementwiseFusion, LeavesAChainOfSixteenSteps) {
  std::string chain = "input %x: float32[4]  %a = Neg(%x)";
  for (int step = 1; step < 16; ++step) chain += " -> Neg(_)";
  expect_untouched("ElementwiseFusion", chain + "  %y = Abs(%a)", "at most 16 steps");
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

TEST(CastElimination, DropsACastToTheSameType) {
  expect_rewrite("CastElimination", R"(input %x: float32[N,4]  %y = Cast(%x) {to="float32"})",
                 "output y = %x");
  expect_untouched("CastElimination", R"(input %x: float32[N,4]  %y = Cast(%x) {to="float64"})");
  expect_untouched("CastElimination", R"(input %x: float8e5m2[4]  %y = Cast(%x) {to="float8e5m2"})",
                   "may saturate");
}

TEST(RemoveDuplicateCastTransformer, ReadsPastALosslessCast) {
  expect_rewrite("RemoveDuplicateCastTransformer",
                 R"(input %x: float32[N,4]  %a = Cast(%x) {to="float64"}  %y = Cast(%a) {to="float32"})",
                 "output y = %x");
  expect_rewrite("RemoveDuplicateCastTransformer",
                 R"(input %x: uint8[N,4]  %a = Cast(%x) {to="int16"}  %y = Cast(%a) {to="float32"})",
                 R"(%y = Cast(%x) {to="float32"})");
  expect_rewrite("RemoveDuplicateCastTransformer",
                 R"(input %x: bool[N,4]  %a = Cast(%x) {to="float16"}  %y = Cast(%a) {to="int64"})",
                 R"(%y = Cast(%x) {to="int64"})");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float32[N,4]  %a = Cast(%x) {to="float16"}  %y = Cast(%a) {to="float32"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float16[N,4]  %a = Cast(%x) {to="bfloat16"}  %y = Cast(%a) {to="float16"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: int32[N,4]  %a = Cast(%x) {to="float32"}  %y = Cast(%a) {to="int32"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: int8[N,4]  %a = Cast(%x) {to="uint64"}  %y = Cast(%a) {to="int8"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float16[N,4]  %a = Cast(%x) {to="int64"}  %y = Cast(%a) {to="float16"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: uint8[N,4]  %a = Cast(%x) {to="bool"}  %y = Cast(%a) {to="uint8"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: int16[N,4]  %a = Cast(%x) {to="float32"}  %y = Cast(%a) {to="int8"})",
                   "integers and floats");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float32[N,4]  %a = Cast(%x) {to="float64"}  %y = Cast(%a) {to="string"})",
                   "no plain number");
}

TEST(PropagateCastOps, CancelsAcrossMovement) {
  expect_rewrite("PropagateCastOps", R"(
    input %x: int8[N,4]  %a = Cast(%x) {to="float32"}  %t = Transpose(%a)  %m = Flatten(%t) {axis=0}
    %y = Cast(%m) {to="int8"})",
                 "%t = Transpose(%x)  %y = Flatten(%t) {axis=0}");
  expect_rewrite("PropagateCastOps", R"(
    input %z: int8[N,4]  input %x: int8[N,4]  %a = Cast(%x) {to="int32"}  %b = Cast(%z) {to="int32"}
    %m = Concat(%a, %b) {axis=1}  %y = Cast(%m) {to="int64"})",
                 R"(%m = Concat(%x, %z) {axis=1}  %y = Cast(%m) {to="int64"})");
  expect_untouched("PropagateCastOps", R"(
    input %x: float32[N,4]  %a = Cast(%x) {to="int8"}  %t = Transpose(%a)  %m = Flatten(%t) {axis=0}
    %y = Cast(%m) {to="float32"})",
                   "may change a value");
  expect_untouched("PropagateCastOps", R"(
    input %x: int8[N,4]  %a = Cast(%x) {to="int32"}  %m = Neg(%a)  %y = Cast(%m) {to="int8"})");
  expect_untouched("PropagateCastOps", R"(
    input %z: uint8[N,4]  input %x: int8[N,4]  %a = Cast(%x) {to="int32"}  %b = Cast(%z) {to="int32"}
    %m = Concat(%a, %b) {axis=1}  %y = Cast(%m) {to="int8"})",
                   "different types");
  expect_untouched("PropagateCastOps", R"(
    input %x: float16[N,4]  %a = Cast(%x) {to="float32"}  %t = Transpose(%a)  %m = Flatten(%t) {axis=0}
    %y = Cast(%m) {to="float16"})",
                   "put the Casts back");
}

}  // namespace
}  // namespace graphopt::test
