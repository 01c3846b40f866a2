#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(ElementwiseFusion, LeavesAChainOfSixteenSteps) {
  std::string chain = "input %x: float32[4]  %a = Neg(%x)";
  for (int step = 1; step < 16; ++step) chain += " -> Neg(_)";
  expect_untouched("ElementwiseFusion", chain + "  %y = Abs(%a)", "at most 16 steps");
}

TEST(ElementwiseFusion, ChainsOpsOnEitherSide) {
  expect_rewrite("ElementwiseFusion", R"(
    input %x: float32[N,4] input %z: float32[4]
    %a = Div(%x, float32[]{3})
    %b = Sub(%z, %a)
    %c = Tanh(%b)
    %y = Sub(%c, %x))",
                 "%y = Div(%x, float32[]{3}) -> Sub(%z, _) -> Tanh(_) -> Sub(_, %x)");
}

TEST(ElementwiseFusion, LeavesNearMisses) {
  const auto graph = [](const char* nodes) {
    return text("input %x: float32[2,4] input %z: float32[4] {}", nodes);
  };
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%z) %y = Add(%a, %x)"), "may be broadcast");
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%x) %y = Mul(%a, %a)"), "read twice");
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%x) %y = Relu(%a) output %y output %a"),
                   "is an output");
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%x) %y = Less(%a, %z)"));
  expect_untouched("ElementwiseFusion", graph("%a = Softmax(%x) %y = Tanh(%a)"));
}

}  // namespace
}  // namespace graphopt::test
