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

}  // namespace
}  // namespace graphopt::test
