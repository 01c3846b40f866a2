#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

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

}  // namespace
}  // namespace graphopt::test
