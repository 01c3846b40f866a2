#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(ConstantSharing, MakesEqualConstantsOne) {
  expect_rewrite("ConstantSharing",
                 "input %x: float32[2]  %a = Add(%x, float32[2]{1,2})  %y = Mul(%a, float32[2]{1,2})",
                 "%c = float32[2]{1,2}  %a = Add(%x, %c)  %y = Mul(%a, %c)");
  expect_rewrite("ConstantSharing", "%a = int8[1]{1}  %b = int8[1]{1}  output %a  output %b",
                 "%a = int8[1]{1}  output %a  output b = %a");
}

TEST(ConstantSharing, TellsApartElementsSignsShapesAndTypes) {
  expect_untouched("ConstantSharing", "%y = Add(float32[2]{1,2}, float32[2]{1,3})");
  expect_untouched("ConstantSharing", "%y = Add(float32[]{0}, float32[]{-0})");
  expect_untouched("ConstantSharing", "%y = Add(float32[2,1]{1,2}, float32[1,2]{1,2})");
  expect_untouched("ConstantSharing", "%y = Pow(float32[]{0}, int32[]{0})");
}

TEST(CommonSubexpressionElimination, MergesEqualChains) {
  expect_rewrite("CommonSubexpressionElimination", R"(
    input %x: float32[N]
    %a = Neg(%x)  %b = Exp(%a)
    %c = Neg(%x)  %d = Exp(%c)
    %y = Add(%b, %d))",
                 "%a = Neg(%x)  %b = Exp(%a)  %y = Add(%b, %b)");
}

TEST(CommonSubexpressionElimination, MergesCommutedNodesThatFeedTwoOutputs) {
  expect_rewrite("CommonSubexpressionElimination", R"(
    input %x: float32[4]  input %z: float32[4]
    %a = Mul(%x, %z)  %b = Mul(%z, %x)
    output %a  output %b)",
                 "%a = Mul(%x, %z)  output %a  output b = %a");
}

TEST(CommonSubexpressionElimination, MergesEachOutput) {
  expect_rewrite("CommonSubexpressionElimination", R"(
    input %x: float32[4]
    %a, %b = Split(%x) {num_outputs=2}
    %c, %d = Split(%x) {num_outputs=2}
    %y = Sub(%a, %d))",
                 "%a, %b = Split(%x) {num_outputs=2}  %y = Sub(%a, %b)");
}

TEST(CommonSubexpressionElimination, TellsApartNodesThatDifferInOneThing) {
  for (const char* pair : {
           "%a = Sub(%x, %z)  %b = Sub(%z, %x)",
           "%a = Min(%x, %z)  %b = Max(%x, %z)",
           "%a = Softmax(%x) {axis=0}  %b = Softmax(%x) {axis=1}",
           "%a = Elu(%x) {alpha=1.0000001}  %b = Elu(%x)",
           "%c = float32[]{0}  %a = Clip(%x, %c)  %b = Clip(%x, none, %c)",
           "%a = Dropout(%x)  %b, %mask = Dropout(%x)",
           "%a = MatMul(%x, %z) -> Elu(_) {alpha=2}  %b = MatMul(%x, %z) -> Elu(_)",
           "%a = MatMul(%x, %z) -> Sub(_, %x)  %b = MatMul(%x, %z) -> Sub(%x, _)",
       }) {
    SCOPED_TRACE(pair);
    expect_untouched(
        "CommonSubexpressionElimination",
        std::string("input %x: float32[2,2]  input %z: float32[2,2]  ") + pair + "  %y = Add(%a, %b)");
  }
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

}  // namespace
}  // namespace graphopt::test
