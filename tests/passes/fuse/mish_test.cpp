#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

std::string mish_adding(const std::string& term) {
  return "input %x: float32[N,4]  %e = Exp(%x)  %a = Add(%e, " + term +
         ")  %l = Log(%a)  %t = Tanh(%l)  %y = Mul(%x, %t)";
}

TEST(MishFusion, TakesBothSpellings) {
  expect_rewrite("MishFusion", "input %x: float32[N,4]  %s = Softplus(%x)  %t = Tanh(%s)  %y = Mul(%x, %t)",
                 "%y = Mish(%x)");
  expect_rewrite("MishFusion", mish_adding("float32[]{1}"), "%y = Mish(%x)");
}

TEST(MishFusion, LeavesNearMisses) {
  expect_untouched("MishFusion", R"(input %x: float32[4]  input %z: float32[4]
                                    %s = Softplus(%z)  %t = Tanh(%s)  %y = Mul(%x, %t))");
  expect_untouched("MishFusion", mish_adding("float32[]{2}"), "not the constant 1");
  expect_untouched("MishFusion", mish_adding("float32[1,1,1]{1}"), "raises the rank");
}

}  // namespace
}  // namespace graphopt::test
