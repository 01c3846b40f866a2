#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(QuickGeluFusion, FusesSilu) {
  expect_rewrite("QuickGeluFusion", "input %x: float32[N,4]  %s = Sigmoid(%x)  %y = Mul(%x, %s)",
                 "%y = QuickGelu(%x) {alpha=1}");
}

TEST(QuickGeluFusion, TakesAlphaFromTheFactor) {
  expect_rewrite("QuickGeluFusion",
                 "input %x: float32[8]  %m = Mul(%x, float32[]{1.702})  %s = Sigmoid(%m)  %y = Mul(%x, %s)",
                 "%y = QuickGelu(%x)");
  expect_rewrite(
      "QuickGeluFusion",
      "input %x: float64[N,4]  %m = Mul(%x, float64[1,1]{-0.5})  %s = Sigmoid(%m)  %y = Mul(%x, %s)",
      "%y = QuickGelu(%x) {alpha=-0.5}");
}

TEST(QuickGeluFusion, LeavesAScalingOfBothFactorsOutside) {
  expect_rewrite("QuickGeluFusion",
                 "input %x: float32[8]  %m = Mul(%x, float32[]{2})  %s = Sigmoid(%m)  %y = Mul(%m, %s)",
                 "%m = Mul(%x, float32[]{2})  %y = QuickGelu(%m) {alpha=1}");
}

TEST(QuickGeluFusion, LeavesAnotherGate) {
  for (const auto* gate :
       {"%s = Sigmoid(%z)", "%s = Tanh(%x)", "%m = Mul(%z, float32[]{2})  %s = Sigmoid(%m)",
        "%m = Add(%x, float32[]{2})  %s = Sigmoid(%m)"}) {
    expect_untouched("QuickGeluFusion",
                     text("input %x: float32[2]  input %z: float32[2]  {}  %y = Mul(%x, %s)", gate));
  }
}

TEST(QuickGeluFusion, LeavesAFactorThatAlphaCannotState) {
  const auto scaled_by = [](std::string_view factor) {
    return text(
        "input %x: float64[2]  input %a: float64[]  %m = Mul(%x, {})  %s = Sigmoid(%m)  %y = Mul(%x, %s)",
        factor);
  };
  expect_untouched("QuickGeluFusion", scaled_by("%a"), "not one constant");
  expect_untouched("QuickGeluFusion", scaled_by("float64[2]{1,2}"), "not one constant");
  expect_untouched("QuickGeluFusion", scaled_by("float64[1,1]{2}"), "raises the rank");
  expect_untouched("QuickGeluFusion", scaled_by("float64[]{1.702}"), "cannot hold");
}

}  // namespace
}  // namespace graphopt::test
