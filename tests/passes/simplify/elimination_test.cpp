#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(DeadCodeElimination, DropsAWholeDeadChain) {
  expect_rewrite("DeadCodeElimination",
                 "input %x: float32[4]  %a = Neg(%x)  %b = Add(%a, float32[4]{...})  %y = Relu(%x)",
                 "%y = Relu(%x)");
}

TEST(DeadCodeElimination, KeepsANodeWithOneLiveOutput) {
  expect_untouched("DeadCodeElimination", "input %x: float32[4]  %unread, %y = Split(%x) {num_outputs=2}");
}

TEST(EliminateIdentity, DropsAChain) {
  expect_rewrite("EliminateIdentity",
                 "input %x: int32[N]  %a = Identity(%x)  %b = Identity(%a)  %y = Neg(%b)", "%y = Neg(%x)");
}

TEST(EliminateIdentity, KeepsTheNamesOfOutputs) {
  expect_rewrite("EliminateIdentity", "input %x: float32[4]  %y = Identity(%x)", "output y = %x");
  expect_rewrite("EliminateIdentity", "%y = Identity(float32[2]{1,2})", "%y = float32[2]{1,2}");
  expect_rewrite("EliminateIdentity",
                 "input %x: float32[4]  %r = Relu(%x)  %y = Identity(%r)  output %r  output %y",
                 "%r = Relu(%x)  output %r  output y = %r");
}

TEST(EliminateIdentity, LeavesOtherViews) {
  expect_untouched("EliminateIdentity", "input %x: float32[2,2,2]  %y = Flatten(%x)");
}

TEST(EliminateDropout, DropsInferenceDropout) {
  expect_rewrite("EliminateDropout", "input %x: float32[4]  %d = Dropout(%x)  %y = Neg(%d)", "%y = Neg(%x)");
  expect_rewrite("EliminateDropout", "input %x: float32[4]  %y, %mask = Dropout(%x)", "output y = %x");
}

TEST(EliminateDropout, LeavesTrainingMode) {
  expect_untouched("EliminateDropout",
                   "input %x: float32[4]  input %t: bool[]  %y = RandomDropout(%x, none, %t)");
}

TEST(EliminateDropout, LeavesOneWhoseMaskIsRead) {
  expect_untouched("EliminateDropout",
                   "input %x: float32[4]  %d, %mask = Dropout(%x)  %y = Where(%mask, %d, %x)",
                   R"(its output "mask" is read)");
}

}  // namespace
}  // namespace graphopt::test
