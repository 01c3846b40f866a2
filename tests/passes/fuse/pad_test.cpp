#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

std::string padded(std::string_view reader, std::string_view pad = "Pad(%x, int64[8]{0,0,1,0,0,0,2,1})") {
  return text("input %x: float32[N,2,5,6] %w = float32[2,2,3,3]{{...}} %p = {} %y = {}", pad, reader);
}

TEST(PadFusion, AddsToAConvolutionsPads) {
  const auto conv = [](const char* pads) {
    return text("%y = Conv(%x, float32[2,2,3,3]{{...}}) {{pads={}}}", pads);
  };
  expect_rewrite("PadFusion", padded("Conv(%p, %w) {pads=[1,1,0,0]}"), conv("[2,1,2,1]"));
  expect_rewrite("PadFusion", padded(R"(Conv(%p, %w) {auto_pad="VALID"})"), conv("[1,0,2,1]"));
  expect_rewrite("PadFusion", padded("Conv(%p, %w)", "Pad(%x, int64[2]{3,4}, float32[]{0}, int64[1]{-1})"),
                 conv("[0,3,0,4]"));
}

TEST(PadFusion, CountsTowardsAnAverage) {
  expect_rewrite("PadFusion", padded("AveragePool(%p) {kernel_shape=[3,3]}"),
                 "%y = AveragePool(%x) {kernel_shape=[3,3], pads=[1,0,2,1], count_include_pad=1}");
  expect_untouched("PadFusion", padded("AveragePool(%p) {kernel_shape=[3,3], pads=[0,1,0,0]}"), "divisor");
}

TEST(PadFusion, GoesIntoMaxPoolOnlyAsMinusInfinity) {
  expect_rewrite(
      "PadFusion",
      padded("MaxPool(%p) {kernel_shape=[3,3]}", "Pad(%x, int64[8]{0,0,1,0,0,0,2,1}, float32[]{-inf})"),
      "%y = MaxPool(%x) {kernel_shape=[3,3], pads=[1,0,2,1]}");
  expect_untouched("PadFusion", padded("MaxPool(%p) {kernel_shape=[3,3]}"), "is not what MaxPool pads with");
}

TEST(PadFusion, LeavesNearMisses) {
  for (const auto& [pad, reason] :
       {std::pair{R"(Pad(%x, int64[8]{0,0,1,1,0,0,1,1}) {mode="reflect"})", "own elements"},
        {"Pad(%x, int64[8]{0,0,1,1,0,0,1,1}, float32[]{1})", "is not what Conv pads with"},
        {"Pad(%x, int64[8]{0,0,-1,1,0,0,1,1})", "crops"},
        {"Pad(%x, int64[8]{1,0,1,1,0,0,1,1})", "the batch"}}) {
    expect_untouched("PadFusion", padded("Conv(%p, %w)", pad), reason);
  }
  expect_untouched("PadFusion",
                   "input %v: float32[] " + padded("Conv(%p, %w)", "Pad(%x, int64[8]{0,0,1,1,0,0,1,1}, %v)"),
                   "not constants");
  expect_untouched("PadFusion", padded(R"(Conv(%p, %w) {auto_pad="SAME_UPPER"})"), "automatic padding");
  expect_untouched("PadFusion", padded("AveragePool(%p) {kernel_shape=[3,3], strides=[2,2], ceil_mode=1}"),
                   "ceil_mode");
  expect_untouched("PadFusion", padded("AveragePool(%p) {kernel_shape=[2,2]}"), "wholly in the padding");
}

}  // namespace
}  // namespace graphopt::test
