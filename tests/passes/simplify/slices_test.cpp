#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(GatherToSliceFusion, TakesAnEvenRange) {
  expect_rewrite("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[3]{1,3,-1}) {axis=-1}",
                 "%y = Slice(%x, int64[1]{1}, int64[1]{6}, int64[1]{1}, int64[1]{2})");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[3]{0,1,3}) {axis=1}",
                   "rise evenly");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[2]{1,0}) {axis=1}",
                   "rise evenly");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[2]{5,6}) {axis=1}",
                   "out of range");
  expect_untouched("GatherToSliceFusion", "input %x: float32[N,6]  %y = Gather(%x, int64[2]{0,1})",
                   "out of range");
  expect_untouched("GatherToSliceFusion",
                   "input %x: float32[N,6]  %y = Gather(%x, int64[1,2]{0,1}) {axis=1}");
}

TEST(GatherToSplitFusion, SharesOutAnAxis) {
  expect_rewrite("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{1}, int64[1]{99}, int64[1]{1})
    %b = Gather(%x, int64[]{0}) {axis=1}  output %a  output %b)",
                 R"(
    %p, %a = Split(%x, int64[2]{1,5}) {axis=1}  %b = Squeeze(%p, int64[1]{1})  output %a  output %b)");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{3}, int64[1]{1})
    %b = Slice(%x, int64[1]{2}, int64[1]{6}, int64[1]{1})  output %a  output %b)",
                   "overlap or leave a gap");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{2}, int64[1]{1})
    %b = Slice(%x, int64[1]{3}, int64[1]{6}, int64[1]{1})  output %a  output %b)",
                   "overlap or leave a gap");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{2}, int64[1]{1})
    %b = Slice(%x, int64[1]{2}, int64[1]{5}, int64[1]{1})  output %a  output %b)",
                   "leave the end");
  expect_untouched("GatherToSplitFusion", R"(
    input %x: float32[N,6]  %a = Slice(%x, int64[1]{0}, int64[1]{3}, int64[1]{1})
    %b = Slice(%x, int64[1]{0}, int64[1]{3}, int64[1]{0})  output %a  output %b)");
}

TEST(ConcatSliceElimination, ReadsTheInputs) {
  expect_rewrite("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{-2}, int64[1]{99}, int64[1]{1}))",
                 "output y = %z");
  expect_rewrite("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %a, %b = Split(%c, int64[2]{4,2}) {axis=-1}  output %a  output %b)",
                 "output a = %x  output b = %z");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{0}, int64[1]{3}, int64[1]{1}))",
                   "one whole input");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{0}, int64[1]{4}, int64[1]{0}))",
                   "one whole input");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y = Slice(%c, int64[1]{0}, int64[1]{4}, int64[1]{1}, int64[1]{2}))");
  expect_untouched("ConcatSliceElimination", R"(
    input %x: float32[N,4]  input %z: float32[N,2]  %c = Concat(%x, %z) {axis=1}
    %y, %b = Split(%c, int64[2]{2,4}) {axis=1})",
                   "cuts elsewhere");
}

}  // namespace
}  // namespace graphopt::test
