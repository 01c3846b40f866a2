#include <gtest/gtest.h>

#include "base/format.h"
#include "cpu/backend.h"
#include "passes/fuse/fuse.h"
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

TEST(MatmulTransposeFusion, SetsAFlag) {
  expect_rewrite("MatmulTransposeFusion", R"(
    input %a: float32[N,2,4]  input %b: float32[N,3,4]  %t = Transpose(%b) {perm=[0,2,1]}
    %y = MatMul(%a, %t) -> Tanh(_))",
                 "%y = TransposedMatMul(%a, %b) {transB=1} -> Tanh(_)");
  expect_rewrite("MatmulTransposeFusion",
                 "input %a: float32[4,N]  %t = Transpose(%a)  %y = MatMul(%t, float32[4,3]{...})",
                 "%y = TransposedMatMul(%a, float32[4,3]{...}) {transA=1}");
  expect_untouched("MatmulTransposeFusion",
                   "input %a: float32[4,2,N]  %t = Transpose(%a)  %y = MatMul(%t, float32[4,3]{...})",
                   "last two axes");
  expect_untouched("MatmulTransposeFusion",
                   "input %a: float32[4]  %t = Transpose(%a)  %y = MatMul(%t, float32[4,3]{...})");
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

TEST(MatMulActivationFusion, AppendsOneActivation) {
  expect_rewrite("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b) -> Mul(_, float32[]{2})
    %y = Relu(%p))",
                 "%y = MatMul(%x, %b) -> Mul(_, float32[]{2}) -> Relu(_)");
  expect_rewrite("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)
    %y = PRelu(%p, float32[3]{...}))",
                 "%y = MatMul(%x, %b) -> PRelu(_, float32[3]{...})");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b) -> Tanh(_)  %y = Relu(%p))");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b) -> Add(_, float32[3]{...})
    %y = Relu(%p))");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)
    %y = PRelu(%p, float32[2,1,1]{...}))",
                   "may widen");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)  %y = PRelu(%p, %p))",
                   "read twice");
}

TEST(SiblingFusion, LeavesASplitThatTheBackendCannotWriteInPlace) {
  const auto backend = cpu::make_backend({.threads = 1});
  PassUnderTest pass(passes::fuse_product_split);
  pass.backend = backend.get();
  const auto split_along = [](int axis) {
    return text(
        "input %x: float32[8,4]  %p = MatMul(%x, float32[4,8]{{...}})  "
        "%y, %z = Split(%p, int64[2]{{3,5}}) {{axis={}}}  output %y  output %z",
        axis);
  };
  expect_rewrite(
      pass, split_along(1),
      "%y, %z = MatMul(%x, float32[4,8]{...}) -> Split(_, int64[2]{3,5}) {axis=1}  output %y  output %z");
  expect_untouched(pass, split_along(0), "copies the parts out");
}

TEST(ConvDepthwiseFusion, LeavesAChainThatTheBackendDeclines) {
  const auto backend = cpu::make_backend({.threads = 1});
  PassUnderTest pass("ConvDepthwiseFusion");
  pass.backend = backend.get();
  expect_untouched(pass,
                   "input %x: float32[1,2,4,4]  %c = Conv(%x, float32[2,2,1,1]{...})  "
                   "%y = Conv(%c, float32[2,1,3,3]{...}) {group=2}",
                   "as fast with two steps");
}

TEST(ConvBNFusion, LeavesStatisticsForOtherChannels) {
  expect_untouched("ConvBNFusion", R"(
    input %x: float32[1,C,4,4]  %s = float32[3]{1,2,3}
    %n = BatchNormalization(%x, %s, %s, %s, %s)  %y = Conv(%n, float32[2,2,1,1]{...}))",
                   "numbers of channels differ");
}

TEST(MatMulAddFusion, LeavesASumWithItself) {
  expect_untouched("MatMulAddFusion",
                   "input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)  %y = Add(%p, %p)",
                   "read twice");
}

}  // namespace
}  // namespace graphopt::test
