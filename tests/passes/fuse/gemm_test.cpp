#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(GemmTransposeFusion, FlipsAFlag) {
  expect_rewrite("GemmTransposeFusion", R"(
    input %a: float32[4,N]  input %b: float32[4,3]  %s = Transpose(%a)  %t = Transpose(%b)
    %y = Gemm(%s, %t) {transB=1} -> Relu(_))",
                 "%y = Gemm(%a, %b) {transA=1} -> Relu(_)");
  expect_untouched("GemmTransposeFusion", R"(
    input %x: float32[N,4]  %t = Transpose(%x) {perm=[0,1]}  %y = Gemm(%t, float32[4,3]{...}))",
                   "last two axes");
  expect_untouched("GemmTransposeFusion",
                   "input %x: float32[N,4]  %t = Transpose(%x)  %y = Gemm(%t, %t) {transB=1}",
                   "another reader");
}

TEST(MatMulScaleFusion, ScalesTheWeightsOrTheResult) {
  expect_rewrite("MatMulScaleFusion", R"(
    input %x: float32[N,1]  %p = MatMul(%x, float32[1,2]{2,4}) -> Add(_, float32[2]{6,8})
    %y = Div(%p, float32[]{2}))",
                 "%y = MatMul(%x, float32[1,2]{1,2}) -> Add(_, float32[2]{3,4})");
  expect_rewrite("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)  %y = Mul(%p, float32[1]{3}))",
                 "%y = MatMul(%x, %b) -> Mul(_, float32[]{3})");
  expect_rewrite("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %l = Mul(%x, float32[]{3})
    %r = Div(%b, float32[]{4})  %y = MatMul(%l, %r))",
                 "%y = MatMul(%x, %b) -> Mul(_, float32[]{0.75})");
}

TEST(MatMulScaleFusion, NearMisses) {
  expect_untouched("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)
    %y = Mul(%p, float32[3]{1,2,3}))");
  expect_untouched("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)  %y = Div(float32[]{2}, %p))");
  expect_untouched("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)
    %y = Mul(%p, float32[1,1,1]{2}))");
  expect_untouched("MatMulScaleFusion",
                   "input %x: int64[2,2]  %p = MatMul(%x, %x)  %y = Div(%p, int64[]{2})");
  expect_untouched("MatMulScaleFusion",
                   "input %x: float16[2,2]  %p = MatMul(%x, %x)  %y = Mul(%p, float16[]{2})", "16-bit");
  expect_untouched("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)  %y = Div(%p, float32[]{0}))",
                   "zero or extreme");
  expect_untouched("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b) -> Add(_, float32[3]{...})
    %y = Mul(%p, float32[]{2}))",
                   "not its own");
  expect_untouched("MatMulScaleFusion", R"(
    input %x: float32[N,4]  input %c: float32[3]  %p = MatMul(%x, float32[4,3]{...}) -> Add(_, %c)
    %y = Mul(%p, float32[]{2}))",
                   "bias is not");
  expect_untouched("MatMulScaleFusion", R"(
    input %x: float32[N,1]  %p = MatMul(%x, float32[1,1]{1e30})  %y = Mul(%p, float32[]{1e30}))",
                   "not be finite");
}

}  // namespace
}  // namespace graphopt::test
