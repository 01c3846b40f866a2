#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/fuse/graphs.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

constexpr std::string_view kFolded = "%y = Conv(%x, float32[2,2,3,3]{...}, float32[2]{...})";

TEST(ConvBNFusion, FoldsAfterAConvolution) {
  expect_rewrite("ConvBNFusion",
                 on_image("%c = Conv(%x, %w)  %y = BatchNormalization(%c, %scale, %shift, %mean, %variance)"),
                 kFolded);
  expect_rewrite(
      "ConvBNFusion", on_image(R"(
    %c = Conv(%x, float32[2,1,3,3]{...}, float32[2]{...}) {group=2, pads=[1,0,1,2], strides=[2,1]}
    %y = BatchNormalization(%c, %scale, %shift, %mean, %variance) {epsilon=0.5})"),
      "%y = Conv(%x, float32[2,1,3,3]{...}, float32[2]{...}) {group=2, pads=[1,0,1,2], strides=[2,1]}");
}

TEST(ConvBNFusion, ComputesTheWeightsAndTheBiasInTheirOwnType) {
  expect_rewrite("ConvBNFusion", R"(
    input %x: float64[1,1,5]
    %c = Conv(%x, float64[1,1,2]{1,-2}, float64[1]{5})
    %y = BatchNormalization(%c, float32[1]{6}, float32[1]{7}, float32[1]{1}, float32[1]{3}) {epsilon=1})",
                 "%y = Conv(%x, float64[1,1,2]{3,-6}, float64[1]{19})");
}

TEST(ConvBNFusion, FoldsBeforeAnUnpaddedConvolution) {
  expect_rewrite("ConvBNFusion",
                 on_image("%n = BatchNormalization(%x, %scale, %shift, %mean, %variance)  %y = Conv(%n, %w)"),
                 kFolded);
}

TEST(ConvBNFusion, LeavesSharedWeightsToTheirOtherReader) {
  expect_rewrite("ConvBNFusion", on_image(R"(
    %a = Conv(%x, %w)
    %b = Conv(%x, %w)
    %n = BatchNormalization(%b, %scale, %shift, %mean, %variance)
    %y = Sub(%a, %n))"),
                 on_image("%a = Conv(%x, float32[2,2,3,3]{...})  %n = Conv(%x, float32[2,2,3,3]{...}, "
                          "float32[2]{...})  %y = Sub(%a, %n)"));
}

TEST(ConvBNFusion, DoesNotCrossAnActivation) {
  for (const auto* head : {"%c = Conv(%x, %w)  %r = Relu(%c)", "%r = Conv(%x, %w) -> Relu(_)"}) {
    expect_untouched(
        "ConvBNFusion",
        on_image(text("{}  %y = BatchNormalization(%r, %scale, %shift, %mean, %variance)", head)));
  }
}

TEST(ConvBNFusion, LeavesOneBeforePadding) {
  for (const auto* padding :
       {"{pads=[0,0,0,1]}", R"({auto_pad="SAME_UPPER"})", R"({auto_pad="SAME_LOWER"})"}) {
    expect_untouched(
        "ConvBNFusion",
        on_image(text("%n = BatchNormalization(%x, %scale, %shift, %mean, %variance)  %y = Conv(%n, %w) {}",
                      padding)),
        "padding would be shifted");
  }
}

TEST(ConvBNFusion, LeavesWhatIsNotConstant) {
  expect_untouched("ConvBNFusion",
                   on_image("input %m: float32[2]  %c = Conv(%x, %w)  %y = BatchNormalization(%c, %scale, "
                            "%shift, %m, %variance)"),
                   "statistics are not constants");
  for (const auto* conv :
       {"input %k: float32[2,2,1,1]  %c = Conv(%x, %k)", "input %b: float32[2]  %c = Conv(%x, %w, %b)"}) {
    expect_untouched(
        "ConvBNFusion",
        on_image(text("{}  %y = BatchNormalization(%c, %scale, %shift, %mean, %variance)", conv)),
        "weights or the bias are not constants");
  }
}

TEST(ConvBNFusion, LeavesANegativeVariance) {
  expect_untouched(
      "ConvBNFusion",
      on_image("%c = Conv(%x, %w)  %y = BatchNormalization(%c, %scale, %shift, %mean, float32[2]{1,-1})"),
      "not be finite");
}

TEST(ConvBNFusion, LeavesStatisticsForOtherChannels) {
  expect_untouched("ConvBNFusion", R"(
    input %x: float32[1,C,4,4]  %s = float32[3]{1,2,3}
    %n = BatchNormalization(%x, %s, %s, %s, %s)  %y = Conv(%n, float32[2,2,1,1]{...}))",
                   "numbers of channels differ");
}

TEST(ConvMulFusion, FoldsAfterAConvolution) {
  for (const auto* factor : {"%per_channel", "float32[1,2,1,1]{-2,3}", "float32[]{-2}", "float32[1]{0.5}"}) {
    expect_rewrite("ConvMulFusion", on_image(text("%c = Conv(%x, %w, %shift)  %y = Mul(%c, {})", factor)),
                   kFolded);
  }
}

TEST(ConvMulFusion, AddsNoBiasOfZeros) {
  expect_rewrite("ConvMulFusion", R"(
    input %x: float32[1,1,2,2,2]
    %c = Conv(%x, float32[2,1,1,1,1]{1,2})
    %y = Mul(%c, float32[2,1,1,1]{3,-4}))",
                 "%y = Conv(%x, float32[2,1,1,1,1]{3,-8})");
}

TEST(ConvMulFusion, FoldsBeforeAPaddedConvolutionWithGroups) {
  expect_rewrite("ConvMulFusion", R"(
    input %x: float32[N,4,W]
    %m = Mul(%x, float32[4,1]{1,2,3,4})
    %y = Conv(%m, float32[4,2,1]{1,1,10,10,1,1,10,10}) {group=2, pads=[1,1]})",
                 "%y = Conv(%x, float32[4,2,1]{1,2,10,20,3,4,30,40}) {group=2, pads=[1,1]}");
}

TEST(ConvMulFusion, LeavesAFactorAlongAnotherAxis) {
  for (const auto* factor :
       {"float32[2]{1,2}", "float32[2,1]{1,2}", "float32[2,1,1,1]{1,2}", "float32[1,1,2,1,1]{1,2}"}) {
    expect_untouched("ConvMulFusion", on_image(text("%c = Conv(%x, %w)  %y = Mul(%c, {})", factor)),
                     "one value for each channel");
  }
}

TEST(ConvMulFusion, LeavesAFactorThatAddsChannels) {
  expect_untouched("ConvMulFusion",
                   on_image("%c = Conv(%x, float32[1,2,1,1]{...})  %y = Mul(%c, %per_channel)"),
                   "one value for each channel");
  expect_untouched(
      "ConvMulFusion",
      "input %x: float32[1,1,4]  %m = Mul(%x, float32[2,1]{1,2})  %y = Conv(%m, float32[1,2,1]{...})",
      "one value for each channel");
  expect_untouched(
      "ConvMulFusion",
      "input %x: float32[1,C,4]  %m = Mul(%x, float32[2,1]{1,2})  %y = Conv(%m, float32[1,2,1]{...})",
      "channels is not fixed");
}

TEST(ConvMulFusion, LeavesAFactorThatIsNotConstantOrNotAdjacent) {
  expect_untouched("ConvMulFusion",
                   on_image("input %f: float32[2,1,1]  %c = Conv(%x, %w)  %y = Mul(%c, %f)"));
  expect_untouched(
      "ConvMulFusion",
      on_image("%c = Conv(%x, %w)  %p = MaxPool(%c) {kernel_shape=[2,2]}  %y = Mul(%p, float32[]{-1})"));
}

TEST(ConvMulFusion, LeavesWeightsThatCannotHoldTheProduct) {
  expect_untouched("ConvMulFusion",
                   "input %x: float16[1,1,4]  %c = Conv(%x, float16[1,1,1]{3})  %y = Mul(%c, float16[]{0.1})",
                   "16-bit");
  expect_untouched(
      "ConvMulFusion",
      "input %x: float32[1,1,4]  %c = Conv(%x, float32[1,1,1]{1e20})  %y = Mul(%c, float32[]{1e20})",
      "not be finite");
}

TEST(ConvAddFusion, MakesOrChangesTheBias) {
  expect_rewrite("ConvAddFusion", on_image("%c = Conv(%x, %w) {pads=[1,1,1,1]}  %y = Add(%c, %per_channel)"),
                 "%y = Conv(%x, float32[2,2,3,3]{...}, float32[2]{-2,3}) {pads=[1,1,1,1]}");
  expect_rewrite(
      "ConvAddFusion",
      on_image("%c = Conv(%x, %w, %shift)  %a = Add(%c, %per_channel)  %y = Add(%a, float32[]{1})"),
      "%y = Conv(%x, float32[2,2,3,3]{...}, float32[2]{-0.5,3})");
}

TEST(ConvAddFusion, FoldsBeforeAnUnpaddedConvolution) {
  expect_rewrite(
      "ConvAddFusion", on_image(R"(
    %a = Add(%x, %per_channel)
    %y = Conv(%a, float32[4,1,2,2]{...}) {group=2, dilations=[2,1], auto_pad="VALID"})"),
      R"(%y = Conv(%x, float32[4,1,2,2]{...}, float32[4]{...}) {group=2, dilations=[2,1], auto_pad="VALID"})");
}

TEST(ConvAddFusion, LeavesNearMisses) {
  expect_untouched("ConvAddFusion",
                   on_image("%a = Add(%x, %per_channel)  %y = Conv(%a, %w) {pads=[1,1,1,1]}"),
                   "padding would be shifted");
  expect_untouched("ConvAddFusion", on_image("%c = Conv(%x, %w)  %y = Add(%c, %shift)"),
                   "one value for each channel");
  expect_untouched("ConvAddFusion", on_image("%c = Conv(%x, %w)  %y = Add(%c, float32[]{-inf})"),
                   "not be finite");
  expect_untouched("ConvAddFusion", on_image("%c = Conv(%x, %w)  %y = Sub(%per_channel, %c)"));
}

}  // namespace
}  // namespace graphopt::test
